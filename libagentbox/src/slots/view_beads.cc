// Beads, as a View shows them. One tag holds a list of scopes, outermost last, since the server may
// be a daemon that adds its own. Callers never see their own scope there.

#include "base/json.h"
#include "slots/view.h"

namespace agentbox {
namespace {

constexpr std::string_view kScopeTag = "agentbox:scope";

class ViewedBeads : public BeadAdapter {
 public:
  ViewedBeads(const View& view, BeadAdapter& whole) : view_(view), whole_(whole) {}

  absl::StatusOr<Bead> Create(const Bead& bead) override {
    if (!bead.parent.empty()) ABX_TRY(Show(bead.parent).status());
    ABX_LET(Json tags, Json::Parse(bead.tags));
    Json marks = tags[kScopeTag];
    if (!marks.is_null() && !view_.reaches_nested)
      return Invalid("the tag ", kScopeTag, " is reserved; choose another");
    Bead marked = bead;
    if (view_.home() != kSharedScope || !marks.is_null())
      marked.tags = tags.Set(kScopeTag, marks.Push(view_.home())).Canonical();
    ABX_LET(Bead made, whole_.Create(marked));
    if (Unmark(made) == &view_.scopes.front()) return made;
    return Unready("the server dropped the tags of ", made.id,
                   ", so it cannot keep projects apart; to use it, set slots.scope = \"shared\" in "
                   "agentbox.toml");
  }

  absl::StatusOr<Bead> Show(std::string_view id) override { return Seen(id, whole_.Show(id)); }

  absl::StatusOr<Bead> Claim(std::string_view id, std::string_view actor) override {
    ABX_TRY(CheckWritable(id));
    return Seen(id, whole_.Claim(id, actor));
  }

  absl::StatusOr<Bead> Close(std::string_view id, std::string_view outcome) override {
    ABX_TRY(CheckWritable(id));
    return Seen(id, whole_.Close(id, outcome));
  }

  absl::StatusOr<Bead> Depend(std::string_view id, std::string_view blocker) override {
    ABX_TRY(CheckWritable(id));
    ABX_TRY(Show(blocker).status());
    return Seen(id, whole_.Depend(id, blocker));
  }

  absl::StatusOr<std::vector<Bead>> List(std::string_view parent) override {
    return Among(&BeadAdapter::List, parent);
  }

  absl::StatusOr<std::vector<Bead>> Ready(std::string_view parent) override {
    return Among(&BeadAdapter::Ready, parent);
  }

 private:
  static absl::Status NoSuch(std::string_view id) { return NotFound("there is no bead ", id); }

  // Takes the bead's scope off its tags, and returns it; null if it is out of sight.
  const View::Scope* Unmark(Bead& bead) const {
    Json tags = Json::ParseOrNull(bead.tags);
    Json::Array marks = tags[kScopeTag].items();
    if (marks.empty()) return view_.Find(kSharedScope);
    const View::Scope* scope = view_.Find(marks.back().str());
    marks.pop_back();
    bead.tags = (marks.empty() ? tags.Without(kScopeTag) : tags.Set(kScopeTag, marks)).Canonical();
    return marks.empty() || view_.reaches_nested ? scope : nullptr;
  }

  absl::StatusOr<Bead> Seen(std::string_view id, absl::StatusOr<Bead> bead) const {
    if (bead.ok() && Unmark(*bead) == nullptr) return NoSuch(id);
    return bead;
  }

  // A bead's scope never changes, so this need not be one transaction with the change.
  absl::Status CheckWritable(std::string_view id) {
    ABX_LET(Bead bead, whole_.Show(id));
    const View::Scope* scope = Unmark(bead);
    if (scope == nullptr) return NoSuch(id);
    return scope->writable ? absl::OkStatus() : InReadOnlyScope("that bead");
  }

  absl::StatusOr<std::vector<Bead>> Among(decltype(&BeadAdapter::List) ask,
                                          std::string_view parent) {
    if (!parent.empty()) ABX_TRY(Show(parent).status());
    ABX_LET(std::vector<Bead> all, (whole_.*ask)(parent));
    std::vector<Bead> seen;
    for (Bead& bead : all) {
      if (Unmark(bead) != nullptr) seen.push_back(std::move(bead));
    }
    return seen;
  }

  const View& view_;
  BeadAdapter& whole_;
};

}  // namespace

std::shared_ptr<BeadAdapter> BeadsThrough(const View& view, BeadAdapter& whole) {
  return std::make_shared<ViewedBeads>(view, whole);
}

}  // namespace agentbox

#include "agentbox/beads.h"

#include "base/encoding.h"
#include "base/timestamp.h"
#include "slots/authorizer.h"

namespace agentbox {
namespace {

constexpr std::array<std::string_view, 3> kStatusNames = {"open", "claimed", "closed"};
constexpr size_t kMaxTextBytes = 4096;
constexpr size_t kMaxTagsBytes = size_t{64} << 10;
constexpr uint32_t kMaxPriority = 1000;

struct OpenedBeads : OpenSlot<BeadAdapter> {
  // The whole id for one that may have been shortened.
  absl::StatusOr<std::string> Id(std::string_view id) {
    id = Trim(id);
    ABX_TRY(call.Name("id", id));
    if (!IsLowerHex(id, 12) && !id.starts_with("sha256-12-")) return Cat(id);
    const std::string owner = call.backends().journal().identity().public_key().hex();
    std::string ours = Cat("urn:agentbox:bead:", owner, id.size() == 12 ? ":sha256-12-" : ":", id);
    if (!absl::IsNotFound(adapter->Show(ours).status())) return ours;
    // A server that names beads itself may know the short form too.
    const absl::StatusOr<Bead> theirs = adapter->Show(id);
    return theirs.ok() ? theirs->id : ours;
  }

  absl::StatusOr<std::string> Actor(std::string_view actor) {
    if (actor.empty() || actor == call.agent()) return call.agent();
    if (!call.is_owner()) return Refused("an agent can claim a bead only for itself");
    ABX_TRY(call.Name("actor", actor));
    return Cat(actor);
  }

  absl::StatusOr<std::string> Text(std::string_view what, std::string_view text) {
    if (Trim(text).empty()) return Invalid("the ", what, " is empty");
    if (text.size() > kMaxTextBytes) return TooLarge("the ", what, " is over the limit of 4 KiB");
    return call.Text(text);
  }
};

absl::StatusOr<OpenedBeads> OpenBeads(absl::StatusOr<SlotCall> call) {
  ABX_TRY(call.status());
  ABX_LET(auto adapter, call->backends().beads(call->view()));
  return OpenedBeads{{*std::move(call), std::move(adapter)}};
}

absl::StatusOr<std::vector<Bead>> SortedBeads(const SlotAuthorizer& authorizer,
                                              std::string_view operation,
                                              decltype(&BeadAdapter::List) ask,
                                              std::string_view parent) {
  ABX_LET(OpenedBeads slot, OpenBeads(authorizer.ToRead(Slot::kBeads)));
  ABX_LET(const std::string epic, parent.empty() ? "" : slot.Id(parent));
  ABX_LET(std::vector<Bead> beads,
          slot.call.Call(operation, [&] { return (*slot.adapter.*ask)(epic); }));
  std::ranges::sort(beads, {}, [](const Bead& bead) {
    return std::tie(bead.priority, bead.created_at, bead.id);
  });
  return beads;
}

}  // namespace

absl::StatusOr<Bead> Bead::FromJson(std::string_view json) {
  ABX_LET(const Json record, Json::Parse(json));
  const auto* const status = std::ranges::find(kStatusNames, record["status"].str());
  if (record["id"].str().empty() || status == kStatusNames.end())
    return Invalid("not a bead: it needs an id, and a status of open, claimed or closed");
  const auto time = [&record](const char* key) {
    return ParseTimestamp(record[key].str()).value_or(absl::Time());
  };
  return Bead{.id = record["id"].bytes(),
              .title = record["title"].bytes(),
              .parent = record["parent_id"].bytes(),
              .status = static_cast<Status>(status - kStatusNames.begin()),
              .priority = static_cast<uint32_t>(record["priority"].count().value_or(1)),
              .actor = record["actor"].bytes(),
              .tags = record["tags"].is_null() ? "{}" : record["tags"].Canonical(),
              .blockers = record["blockers"].strings(),
              .created_at = time("created_at"),
              .updated_at = time("updated_at")};
}

std::string Bead::ToJson() const {
  return Json::Object({{"id", id},
                       {"title", title},
                       {"type", parent.empty() ? "epic" : "child"},
                       {"parent_id", OrNull(parent)},
                       {"status", kStatusNames[static_cast<size_t>(status)]},
                       {"priority", priority},
                       {"actor", OrNull(actor)},
                       {"tags", Json::ParseOrNull(tags)},
                       {"blockers", blockers},
                       {"created_at", FormatTimestamp(created_at)},
                       {"updated_at", FormatTimestamp(updated_at)}})
      .Canonical();
}

absl::StatusOr<Bead> Beads::Create(const BeadRequest& request) const {
  ABX_LET(OpenedBeads slot, OpenBeads(authorizer_->ToWrite(Slot::kBeads)));
  if (request.priority > kMaxPriority) return TooLarge("a priority is from 0 to 1,000");
  if (request.tags.size() > kMaxTagsBytes) return TooLarge("the tags are over the limit of 64 KiB");
  const Json tags = Json::ParseOrNull(request.tags, kMaxJsonDepth - 8);
  if (!tags.is_object())
    return Invalid(R"(the tags must be a JSON object, such as {"area": "parser"})");
  Bead bead{.priority = request.priority, .created_at = NowInMillis()};
  bead.updated_at = bead.created_at;
  ABX_LET(bead.title, slot.Text("title", request.title));
  ABX_LET(const Json redacted, slot.call.Value(tags));
  bead.tags = redacted.Canonical();
  Change change{.operation = "create"};
  if (!request.parent.empty()) {
    ABX_LET(bead.parent, slot.Id(request.parent));
    change.used = {Entity{bead.parent}};
  }
  if (!request.actor.empty()) {
    ABX_LET(bead.actor, slot.Actor(request.actor));
    bead.status = Bead::Status::kClaimed;
  }
  ABX_LET(const std::string nonce, RandomHex(8));
  ABX_LET(const Minted id,
          slot.call.Mint("bead", Json(Json::Array{bead.ToJson(), nonce}).Canonical()));
  bead.id = id.urn;
  change.generated = {id.entity()};
  return slot.call.Write(change, [&](Stored& stored) {
    absl::StatusOr<Bead> made = slot.adapter->Create(bead);
    if (made.ok() && made->id != bead.id) stored.urn = made->id;
    return made;
  });
}

absl::StatusOr<Bead> Beads::Show(std::string_view id) const {
  ABX_LET(OpenedBeads slot, OpenBeads(authorizer_->ToRead(Slot::kBeads)));
  ABX_LET(const std::string bead, slot.Id(id));
  return slot.call.Call("show", [&] { return slot.adapter->Show(bead); });
}

absl::StatusOr<Bead> Beads::Claim(std::string_view id, std::string_view actor) const {
  ABX_LET(OpenedBeads slot, OpenBeads(authorizer_->ToWrite(Slot::kBeads)));
  ABX_LET(const std::string bead, slot.Id(id));
  ABX_LET(const std::string who, slot.Actor(actor));
  return slot.call.Write({.operation = "claim", .used = {{.id = bead, .actor = who}}},
                         [&](Stored& /*stored*/) { return slot.adapter->Claim(bead, who); });
}

absl::StatusOr<Bead> Beads::Close(std::string_view id, std::string_view outcome) const {
  ABX_LET(OpenedBeads slot, OpenBeads(authorizer_->ToWrite(Slot::kBeads)));
  ABX_LET(const std::string bead, slot.Id(id));
  ABX_LET(const std::string how, slot.Text("outcome", outcome));
  return slot.call.Write({.operation = "close", .used = {Entity{bead}}},
                         [&](Stored& /*stored*/) { return slot.adapter->Close(bead, how); });
}

absl::StatusOr<Bead> Beads::Depend(std::string_view id, std::string_view blocker) const {
  ABX_LET(OpenedBeads slot, OpenBeads(authorizer_->ToWrite(Slot::kBeads)));
  ABX_LET(const std::string bead, slot.Id(id));
  ABX_LET(const std::string other, slot.Id(blocker));
  return slot.call.Write({.operation = "depend", .used = {Entity{bead}, Entity{other}}},
                         [&](Stored& /*stored*/) { return slot.adapter->Depend(bead, other); });
}

absl::StatusOr<std::vector<Bead>> Beads::List(std::string_view parent) const {
  return SortedBeads(*authorizer_, "list", &BeadAdapter::List, parent);
}

absl::StatusOr<std::vector<Bead>> Beads::Ready(std::string_view parent) const {
  return SortedBeads(*authorizer_, "ready", &BeadAdapter::Ready, parent);
}

}  // namespace agentbox

// Memories, as a View shows them.

#include <set>

#include "slots/view.h"

namespace agentbox {
namespace {

std::string SpaceIn(std::string_view scope, std::string_view space) {
  return scope == kSharedScope ? Cat(space) : Cat(scope, '.', space);
}

class ViewedMemory : public MemoryAdapter {
 public:
  ViewedMemory(const View& view, MemoryAdapter& whole) : view_(view), whole_(whole) {}

  absl::Status Store(const std::vector<MemoryRecord>& records) override {
    std::vector<MemoryRecord> placed = records;
    for (MemoryRecord& record : placed) record.space = SpaceIn(view_.home(), record.space);
    return Plain(whole_.Store(placed));
  }

  absl::StatusOr<std::optional<MemoryRecord>> Get(std::string_view space,
                                                  std::string_view key) override {
    ABX_LET(Held held, Nearest(space, key, view_.scopes.size()));
    if (held.record) held.record->space = space;
    return std::move(held.record);
  }

  absl::StatusOr<bool> Delete(std::string_view space, std::string_view key) override {
    ABX_LET(const Held held, Nearest(space, key, view_.scopes.size()));
    if (held.scope == nullptr) return false;
    if (!held.scope->writable) return InReadOnlyScope("that memory");
    return whole_.Delete(SpaceIn(held.scope->id, space), key);
  }

  absl::StatusOr<Strings> List(std::string_view space) override {
    std::set<std::string> all;
    for (const View::Scope& scope : view_.scopes) {
      ABX_LET(Strings keys, whole_.List(SpaceIn(scope.id, space)));
      for (std::string& key : keys) all.insert(all.end(), std::move(key));
    }
    return std::vector(all.begin(), all.end());
  }

  absl::StatusOr<std::vector<MemoryRecord>> Search(const MemoryQuery& query) override {
    std::vector<MemoryRecord> all;
    MemoryQuery asked = query;
    for (size_t i = 0; i < view_.scopes.size(); ++i) {
      asked.space = SpaceIn(view_.scopes[i].id, query.space);
      absl::StatusOr<std::vector<MemoryRecord>> found = whole_.Search(asked);
      // Another scope's vectors may come from another model.
      if (absl::IsInvalidArgument(found.status()) && !all.empty()) continue;
      if (!found.ok()) return Plain(found.status());
      for (MemoryRecord& record : *found) {
        ABX_LET(const Held nearer, Nearest(query.space, record.key, i));
        record.space = query.space;
        if (!nearer.record) all.push_back(std::move(record));
      }
    }
    std::ranges::stable_sort(all, std::greater(), &MemoryRecord::score);
    all.resize(std::min(all.size(), query.limit));
    return all;
  }

 private:
  struct Held {
    const View::Scope* scope = nullptr;
    std::optional<MemoryRecord> record = {};
  };

  // Looks in the first `count` scopes.
  absl::StatusOr<Held> Nearest(std::string_view space, std::string_view key, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      ABX_LET(std::optional<MemoryRecord> record,
              whole_.Get(SpaceIn(view_.scopes[i].id, space), key));
      if (record) return Held{&view_.scopes[i], std::move(record)};
    }
    return Held();
  }

  // With the namespace as the caller knows it.
  absl::Status Plain(const absl::Status& status) const {
    return {status.code(), ReplaceAll(Cat(status.message()), view_.home() + '.', "")};
  }

  const View& view_;
  MemoryAdapter& whole_;
};

}  // namespace

std::shared_ptr<MemoryAdapter> MemoryThrough(const View& view, MemoryAdapter& whole) {
  return std::make_shared<ViewedMemory>(view, whole);
}

}  // namespace agentbox

// Pods, as a View shows them.

#include <set>

#include "base/encoding.h"
#include "slots/built_in.h"
#include "slots/view.h"

namespace agentbox {
namespace {

constexpr std::string_view kScopesName = "/.scopes/";

std::string ContainerOf(std::string_view scope) {
  return scope == kSharedScope ? "" : Cat(kScopesName, scope);
}

class ViewedPods : public PodAdapter {
 public:
  ViewedPods(const View& view, PodAdapter& whole) : view_(view), whole_(whole) {}

  absl::StatusOr<std::string> Write(const PodResource& resource, const PodCondition& condition,
                                    std::string_view activity) override {
    ABX_LET(const PodCondition at_home, ConditionAtHome(resource.path, condition));
    PodResource placed = resource;
    return In(view_.home(), resource.path, [&](const std::string& path) {
      placed.path = path;
      return whole_.Write(placed, at_home, activity);
    });
  }

  absl::StatusOr<PodResource> Read(std::string_view path, std::string_view version) override {
    absl::StatusOr<PodResource> resource;
    for (const View::Scope& scope : view_.scopes) {
      resource =
          In(scope.id, path, [&](const std::string& at) { return whole_.Read(at, version); });
      if (!absl::IsNotFound(resource.status())) break;
    }
    return resource;
  }

  absl::Status Delete(std::string_view path, const PodCondition& condition,
                      std::string_view activity) override {
    if (path.ends_with('/')) {
      ABX_LET(const Strings children, List(path));
      if (!children.empty()) return absl::AbortedError(Cat(path, " is not empty"));
    }
    for (const View::Scope& scope : view_.scopes) {
      // Asked first, since a server may answer a condition on what is missing as a conflict.
      const absl::Status there = TagIn(scope.id, path).status();
      if (absl::IsNotFound(there)) continue;
      ABX_TRY(there);
      if (!scope.writable) return InReadOnlyScope(path);
      return Plain(scope.id, whole_.Delete(Cat(ContainerOf(scope.id), path), condition, activity));
    }
    return NoResource(path);
  }

  absl::StatusOr<Strings> List(std::string_view container) override {
    ABX_LET(
        const Lists<std::string> lists,
        FromEach<std::string>(container, [&](const std::string& at) { return whole_.List(at); }));
    // A scope's container is made by its first write.
    if (lists.empty() && container != "/") return NoResource(container);
    std::set<std::string> all;
    for (const auto& [scope, paths] : lists) {
      for (const std::string& stored : paths) {
        std::string path = stored.substr(ContainerOf(scope).size());
        if (!LeadsOut(scope, path)) all.insert(std::move(path));
      }
    }
    return std::vector(all.begin(), all.end());
  }

  absl::StatusOr<std::vector<PodVersion>> History(std::string_view path) override {
    ABX_LET(const Lists<PodVersion> lists,
            FromEach<PodVersion>(path, [&](const std::string& at) { return whole_.History(at); }));
    if (lists.empty()) return NoResource(path);
    std::vector<PodVersion> all;
    for (const auto& [scope, versions] : lists) Extend(all, versions);
    return all;
  }

 private:
  template <typename Item>
  using Lists = std::vector<std::pair<std::string_view, std::vector<Item>>>;

  // Whether `path` would lead from `scope` into another. Some servers decode a path twice, and some
  // ignore case.
  bool LeadsOut(std::string_view scope, std::string_view path) const {
    const size_t at = Lower(PercentDecode(path) + '/').find(kScopesName);
    return at != std::string::npos && (!view_.reaches_nested || (at == 0 && scope == kSharedScope));
  }

  // With the path as the caller knows it.
  static absl::Status Plain(std::string_view scope, const absl::Status& status) {
    if (scope == kSharedScope) return status;
    return {status.code(), ReplaceAll(Cat(status.message()), ContainerOf(scope), "")};
  }

  template <typename Work>
  std::invoke_result_t<Work, std::string> In(std::string_view scope, std::string_view path,
                                             const Work& work) const {
    if (LeadsOut(scope, path)) {
      return scope == view_.home() ? Invalid("the name .scopes is reserved; choose another")
                                   : NoResource(path);
    }
    auto result = work(Cat(ContainerOf(scope), path));
    if (!result.ok()) return Plain(scope, result.status());
    return result;
  }

  // What `work` gives in each scope that has `path`.
  template <typename Item, typename Work>
  absl::StatusOr<Lists<Item>> FromEach(std::string_view path, const Work& work) const {
    Lists<Item> lists;
    for (const View::Scope& scope : view_.scopes) {
      absl::StatusOr<std::vector<Item>> items = In(scope.id, path, work);
      if (absl::IsNotFound(items.status())) continue;
      ABX_TRY(items.status());
      lists.emplace_back(scope.id, *std::move(items));
    }
    return lists;
  }

  // The ETag, which for a container is empty.
  absl::StatusOr<std::string> TagIn(std::string_view scope, std::string_view path) const {
    return In(scope, path, [this](const std::string& at) -> absl::StatusOr<std::string> {
      if (at.ends_with('/')) {
        ABX_TRY(whole_.List(at).status());
        return "";
      }
      ABX_LET(const PodResource resource, whole_.Read(at, {}));
      return resource.etag;
    });
  }

  // A condition is about what the caller sees, which may lie in a farther scope. If it holds there,
  // the write must be the first at home.
  absl::StatusOr<PodCondition> ConditionAtHome(std::string_view path,
                                               const PodCondition& condition) const {
    if (view_.scopes.size() == 1 || (condition.if_match.empty() && !condition.if_absent))
      return condition;
    for (const View::Scope& scope : view_.scopes) {
      const absl::StatusOr<std::string> etag = TagIn(scope.id, path);
      if (absl::IsNotFound(etag.status())) continue;
      ABX_TRY(etag.status());
      if (scope.id == view_.home()) break;
      ABX_TRY(CheckCondition(path, condition, *etag));
      return PodCondition{.if_absent = true};
    }
    return condition;
  }

  const View& view_;
  PodAdapter& whole_;
};

}  // namespace

std::shared_ptr<PodAdapter> PodsThrough(const View& view, PodAdapter& whole) {
  return std::make_shared<ViewedPods>(view, whole);
}

}  // namespace agentbox

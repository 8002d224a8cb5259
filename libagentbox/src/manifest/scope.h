#pragma once

// A scope holds one project's memories, pods, beads and events. Here they get their ids.

#include "agentbox/manifest.h"
#include "base/files.h"

namespace agentbox {

// The scope of what belongs to no project. It is stored without any mark.
inline constexpr std::string_view kSharedScope = "shared";

// The root of the repository that holds `directory`, or else `directory`.
fs::path RepositoryRoot(const fs::path& directory);

// The main checkout if `root` is a linked worktree, and otherwise `root`. A .git file may come with
// a download, so it counts only if the repository that it names has a record of it.
fs::path MainCheckout(const fs::path& root);

// Whether `scope`, as a user writes it, is a project's path and not a name.
bool IsScopePath(std::string_view scope);
absl::Status CheckScope(std::string_view scope);
// "shared" and an id stand for themselves. A path need not exist any more.
std::string ScopeId(std::string_view scope);

// The ids of the scopes that the project's agents read, with its own first.
Strings GrantedScopes(const Project& project);

}  // namespace agentbox

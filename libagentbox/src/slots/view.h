#pragma once

// The scopes that one party sees, and an adapter as it looks through them. A party reads all of its
// scopes as one, in which a nearer hides what a farther has under the same name. What it makes goes
// into the first.

#include "agentbox/slots.h"
#include "manifest/scope.h"

namespace agentbox {

struct View {
  struct Scope {
    std::string id;
    bool writable = false;
  };

  const std::string& home() const { return scopes.front().id; }
  // Null if it is out of sight. What bears no scope is in the shared one.
  const Scope* Find(std::string_view id) const {
    const auto found = std::ranges::find(scopes, id.empty() ? kSharedScope : id, &Scope::id);
    return found == scopes.end() ? nullptr : &*found;
  }

  std::vector<Scope> scopes;
  // A daemon keeps its clients' scopes inside its own. Whether this party may reach into those.
  bool reaches_nested = false;
};

// The error for a change to `what`, which lies in a scope that is not writable.
inline absl::Status InReadOnlyScope(std::string_view what) {
  return Refused(what,
                 " is in a scope that tools.share lets this project only read; to work in that "
                 "scope, set slots.scope in agentbox.toml");
}

// The arguments must outlive each result.
//
// A scope's id and a dot come before the namespace, in which no user can write a dot.
std::shared_ptr<MemoryAdapter> MemoryThrough(const View& view, MemoryAdapter& whole);
// A scope is the container /.scopes/ID/.
std::shared_ptr<PodAdapter> PodsThrough(const View& view, PodAdapter& whole);
// A bead's scope is among its tags.
std::shared_ptr<BeadAdapter> BeadsThrough(const View& view, BeadAdapter& whole);

}  // namespace agentbox

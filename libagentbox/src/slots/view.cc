#include "slots/view.h"

#include <algorithm>

#include "base/error.h"

namespace agentbox {

const View::Scope* View::Find(std::string_view id) const {
  const auto found = std::ranges::find(scopes, id.empty() ? kSharedScope : id, &Scope::id);
  return found == scopes.end() ? nullptr : &*found;
}

absl::Status OnlyLent(std::string_view what) {
  return Refused(what,
                 " is in a scope that tools.share lets this project only read; to work in that "
                 "scope, set slots.scope in agentbox.toml");
}

}  // namespace agentbox

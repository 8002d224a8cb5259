#pragma once

#include <dlfcn.h>

#include "base/common.h"

namespace agentbox {

// A shared library that is loaded at its first use, and stays. Loading one costs every start
// more than most commands take, if it is linked.
class LateLibrary {
 public:
  explicit LateLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {}

  // Whether the library is there, with all that was looked for.
  bool complete() const { return handle_ != nullptr && complete_; }

 protected:
  template <typename Function>
  Function Find(const char* name) {
    void* found = handle_ == nullptr ? nullptr : dlsym(handle_, name);
    complete_ = complete_ && found != nullptr;
    return reinterpret_cast<Function>(found);
  }

 private:
  void* handle_;
  bool complete_ = true;
};

// Declares a member of a LateLibrary's subclass that stands for the function of that name.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define ABX_LATE_FUNCTION(name) decltype(&::name) name = Find<decltype(&::name)>(#name)

}  // namespace agentbox

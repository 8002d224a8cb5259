#pragma once

// Building and passing on absl::Status. A message says what failed, why, and what to do next.

#include <cerrno>
#include <exception>
#include <utility>

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include "base/strings.h"

// ABX_TRY(status) returns an error to the caller. ABX_LET(target, status_or) does so too, or else
// declares or assigns `target`.
#define ABX_TRY(...)                                               \
  do {                                                             \
    if (absl::Status abx_error = (__VA_ARGS__); !abx_error.ok()) { \
      return abx_error;                                            \
    }                                                              \
  } while (false)

#define ABX_PASTE_INNER(a, b) a##b
#define ABX_PASTE(a, b) ABX_PASTE_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define ABX_LET_INNER(result, target, ...)  \
  auto result = (__VA_ARGS__);              \
  if (!result.ok()) return result.status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ABX_LET(target, ...) ABX_LET_INNER(ABX_PASTE(abx_result_, __LINE__), target, __VA_ARGS__)

namespace agentbox {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(Cat(parts...));
}

template <typename... Parts>
absl::Status NotFound(const Parts&... parts) {
  return absl::NotFoundError(Cat(parts...));
}

// The request is sound, but policy forbids it.
template <typename... Parts>
absl::Status Refused(const Parts&... parts) {
  return absl::PermissionDeniedError(Cat(parts...));
}

// The request is sound, but something has to be put right first.
template <typename... Parts>
absl::Status Unready(const Parts&... parts) {
  return absl::FailedPreconditionError(Cat(parts...));
}

// Input is past a documented limit.
template <typename... Parts>
absl::Status TooLarge(const Parts&... parts) {
  return absl::OutOfRangeError(Cat(parts...));
}

// Stored data is not what was written.
template <typename... Parts>
absl::Status Damaged(const Parts&... parts) {
  return absl::DataLossError(Cat(parts...));
}

// "cannot <action>: <reason>" for the errno value `error`.
absl::Status SystemError(int error, std::string_view action);
// An error for which ErrnoOf gives `error`.
absl::Status WithErrno(absl::Status status, int error);

// As SystemError, for the current errno. Pass parts, not a built string, so that errno survives.
template <typename... Parts>
absl::Status Errno(const Parts&... action) {
  const int error = errno;
  return SystemError(error, Cat(action...));
}

// `status` with `context` and a colon before its message.
absl::Status Explain(std::string_view context, const absl::Status& status);

// Calls `work`, which returns a Status or a StatusOr, turning an exception into an error.
template <typename Work>
auto Guarded(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception& error) {
    return absl::InternalError(Cat("an adapter threw an exception: ", error.what()));
  }
}

// Calls code that the host supplied, turning an exception into a Status. An empty callback is OK.
template <typename Callback, typename... Args>
absl::Status CallHost(const Callback& callback, const Args&... args) {
  if (!callback) return absl::OkStatus();
  try {
    if constexpr (std::is_void_v<decltype(callback(args...))>) {
      callback(args...);
      return absl::OkStatus();
    } else {
      return callback(args...);
    }
  } catch (const std::exception& error) {
    return absl::AbortedError(Cat("a callback threw an exception: ", error.what()));
  }
}

}  // namespace agentbox

#pragma once

// Catch2 2 or 3, and assertions on absl::Status.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string>
#include <string_view>
#include <utility>

#include <absl/status/statusor.h>

namespace agentbox {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

inline void Ok(const absl::Status& status) { REQUIRE(status.ToString() == "OK"); }
template <typename T>
T Ok(absl::StatusOr<T> result) {
  Ok(result.status());
  return *std::move(result);
}

// Checks that `result` is an error whose message holds `words`.
template <typename Result>
void Fails(const Result& result, std::string_view words) {
  const std::string message = StatusOf(result).ToString();
  CAPTURE(message, words);
  CHECK((!result.ok() && message.find(words) != std::string::npos));
}

}  // namespace agentbox

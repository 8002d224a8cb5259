#pragma once

#include "base/common.h"
#include "privacy/masking_stream.h"

namespace agentbox {

// Whether a granted secret is among the pieces that `stream` hands to the function that it is
// given. What cannot be read is taken to hold one.
bool MayHoldGranted(const Redactor& redactor, const auto& stream) {
  MaskingStream search(redactor);
  const absl::Status read = stream([&search](std::string_view piece) {
    search.Feed(piece);
    return absl::OkStatus();
  });
  search.Finish();
  return !read.ok() || search.masked();
}

}  // namespace agentbox

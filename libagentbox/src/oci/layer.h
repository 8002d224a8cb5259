#pragma once

// The layers of an OCI image, which are tar archives.

#include "base/files.h"

namespace agentbox {

// The time of every file that we pack: the start of 2024.
inline constexpr int64_t kImageEpoch = 1704067200;

// Packs `root` so that the bytes depend only on names, contents and whether a file is executable.
// `wanted` may leave an entry out, with all beneath it.
absl::Status PackLayer(const fs::path& root, const ByteSink& sink,
                       const std::function<bool(const fs::path&)>& wanted = {});

// Lays the layer in `file` over `root`, and returns the file's digest. Links are followed as if
// `root` were /, so nothing outside it is touched. Owners, set-id bits and devices are dropped.
// `room` is lowered by what is written.
absl::StatusOr<std::string> UnpackLayer(const fs::path& file, const fs::path& root, uint64_t& room);

// Opens `path` as if `root` were /.
UniqueFd OpenInRoot(int root, const fs::path& path, int flags);

}  // namespace agentbox

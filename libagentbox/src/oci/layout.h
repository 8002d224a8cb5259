#pragma once

// An OCI image layout: a directory of blobs, each named by its digest.

#include "base/files.h"
#include "base/json.h"

namespace agentbox {

// This machine's, as OCI and Debian both name it.
#ifdef __aarch64__
inline constexpr std::string_view kArchitecture = "arm64";
#else
inline constexpr std::string_view kArchitecture = "amd64";
#endif

bool IsDigest(std::string_view text);

struct OciImage {
  // The layout's one image for this machine. Its manifest and settings are checked against their
  // digests; its layers are not read.
  static absl::StatusOr<OciImage> Read(const fs::path& layout);

  std::string digest;  // Of its manifest.
  std::string name;    // As an engine knows it once it is loaded, if it has one.
  Json config;
  Strings layers;  // Digests.
};

fs::path BlobIn(const fs::path& layout, std::string_view digest);

// Fills an empty directory. Layers are not compressed, so no digest depends on a compressor.
class OciWriter {
 public:
  explicit OciWriter(fs::path layout) : layout_(std::move(layout)) {}

  absl::Status AddLayer(const std::function<absl::Status(const ByteSink&)>& produce);
  // `settings` is the "config" of the image's configuration. Returns the image's digest.
  absl::StatusOr<std::string> Finish(const Json& settings);

 private:
  absl::StatusOr<Json> AddBlob(std::string_view type,
                               const std::function<absl::Status(const ByteSink&)>& produce);
  absl::StatusOr<Json> AddJson(std::string_view type, const Json& document);

  fs::path layout_;
  Json::Array layers_;
};

}  // namespace agentbox

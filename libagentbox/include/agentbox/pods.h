#pragma once

// Documents by path, as in a Solid pod. A path starts with "/", is not percent-encoded, and ends
// with "/" if it names a container.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"

namespace agentbox {

// A change is Aborted, and nothing is changed, unless these hold.
struct PodCondition {
  std::string if_match = {};  // The resource's ETag, or "*" for any.
  bool if_absent = false;
};

struct AGENTBOX_EXPORT PodResource {
  // Without the body.
  std::string ToJson() const;

  std::string path = {};
  std::string content_type = {};
  std::string body = {};
  std::string etag = {};  // With its quotes.
  std::string urn = {};   // Names this content at this path.
};

struct AGENTBOX_EXPORT PodVersion {
  std::string ToJson() const;

  std::string version;  // For Pods::Read.
  absl::Time time;
  bool deleted = false;
  std::string agent;     // A DID.
  std::string activity;  // A URN.
};

// Where resources are kept, as for MemoryAdapter. `activity` is the change in PROV-O JSON-LD.
class AGENTBOX_EXPORT PodAdapter {
 public:
  virtual ~PodAdapter() = default;

  // Makes missing parents, and returns the new ETag. Aborted if `/a` and `/a/` would both exist.
  virtual absl::StatusOr<std::string> Write(const PodResource& resource,
                                            const PodCondition& condition,
                                            std::string_view activity) = 0;
  // Sets the content type, body and ETag. `version` is empty for the latest. NotFound if missing.
  virtual absl::StatusOr<PodResource> Read(std::string_view path, std::string_view version) = 0;
  // NotFound if missing; Aborted for a container that is not empty.
  virtual absl::Status Delete(std::string_view path, const PodCondition& condition,
                              std::string_view activity) = 0;
  // The paths of a container's children.
  virtual absl::StatusOr<std::vector<std::string>> List(std::string_view container) = 0;
  // Newest first. Unimplemented if old versions are not kept.
  virtual absl::StatusOr<std::vector<PodVersion>> History(std::string_view path) = 0;
};

class AGENTBOX_HIDDEN SlotAuthorizer;

// A handle: cheap to copy and safe on any thread. slots.h lists the errors that all slots share.
class AGENTBOX_EXPORT Pods {
 public:
  static constexpr size_t kMaxBodyBytes = size_t{64} << 20;

  // Returns what was stored. Text is redacted. A body that redaction would break, because it is
  // binary or signed, is stored as it is or refused. An empty `content_type` is guessed.
  absl::StatusOr<PodResource> Write(std::string_view path, std::string_view body,
                                    std::string_view content_type = {},
                                    const PodCondition& condition = {}) const;
  // Applies an RFC 6902 JSON Patch to a JSON resource. Aborted if it does not fit.
  absl::StatusOr<PodResource> Patch(std::string_view path, std::string_view patch,
                                    const PodCondition& condition = {}) const;
  absl::StatusOr<PodResource> Read(std::string_view path, std::string_view version = {}) const;
  absl::Status Delete(std::string_view path, const PodCondition& condition = {}) const;
  // Sorted.
  absl::StatusOr<std::vector<std::string>> List(std::string_view container = "/") const;
  absl::StatusOr<std::vector<PodVersion>> History(std::string_view path) const;

 private:
  friend class Slots;
  explicit Pods(std::shared_ptr<const SlotAuthorizer> authorizer)
      : authorizer_(std::move(authorizer)) {}

  std::shared_ptr<const SlotAuthorizer> authorizer_;
};

}  // namespace agentbox

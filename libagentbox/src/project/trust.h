#pragma once

#include "agentbox/state.h"
#include "base/common.h"

namespace agentbox {

// A host as a person names it, in the form that an allow list has. InvalidArgument if it cannot be.
absl::StatusOr<std::string> PatternToAllow(const std::string& host);

// A project as it was loaded, and whether it may be acted on. Cheap to copy, and safe on any
// thread.
class ProjectHandle {
 public:
  // `accepted_digest` is as RuntimeOptions::trust.
  ProjectHandle(Project project, State state, std::string accepted_digest)
      : project_(std::make_shared<const Project>(std::move(project))),
        state_(std::move(state)),
        accepted_digest_(std::move(accepted_digest)) {}

  // OK if work may start: the manifest is valid, and trusted.
  absl::Status CheckReady() const;

  const Project& operator*() const { return *project_; }
  const Project* operator->() const { return project_.get(); }

 private:
  std::shared_ptr<const Project> project_;
  State state_;
  std::string accepted_digest_;
};

}  // namespace agentbox

#include "fleet/job.h"

#include "runtime/access.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a try at the lock of a job that another has leaves nothing behind") {
  const TempDir project;
  const TempDir state;
  const Runtime runtime = Ok(Runtime::Open(
      {.project = project.path(), .state = state.path(), .manifest = Manifest::Default()}));
  const ProjectStore& store = RuntimeAccess::RunnerOf(runtime).store();
  const JobRecord job = Ok(JobRecord::Create(store, NewJobDocument(store, "a", "local", 0)));
  UniqueFd held = Ok(job.Lock());
  const size_t descriptors = NamesIn("/proc/self/fd").size();
  CHECK(absl::IsFailedPrecondition(job.Lock().status()));
  CHECK(NamesIn("/proc/self/fd").size() == descriptors);
  held.Reset();
  CHECK(job.Lock().ok());
}

}  // namespace
}  // namespace agentbox

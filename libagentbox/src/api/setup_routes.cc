// Editing the project's manifest, for `abx setup` alone.

#include "api/app.h"

namespace agentbox {
namespace {

absl::StatusOr<Reply> Edit(const Call& call, bool save) {
  const Runtime& runtime = call.app.runtime;
  ManifestChanges changes;
  for (const Json& change : call["changes"].items())
    changes.push_back({change["path"].strings(), change["value"].Canonical()});
  const State& state = runtime.state();
  ABX_LET(Project project, Project::Load(runtime.project().directory, runtime.project().file));
  ABX_LET(const ManifestEdit edit, project.PlanEdit(changes));
  if (save) {
    if (call.Text("before") != edit.digest)
      return absl::AbortedError("the file has changed since it was shown, so nothing was saved");
    ABX_LET(project, state.SaveEdit(project, edit));
  }
  return JsonReply(Parsed(edit.ToJson())
                       .Set("untrusted", state.IsTrusted(project) ? Strings() : project.grants));
}

absl::StatusOr<Reply> Schema(Call& /*call*/) { return TextReply(Manifest::JsonSchema()); }
absl::StatusOr<Reply> Preview(Call& call) { return Edit(call, /*save=*/false); }
absl::StatusOr<Reply> Save(Call& call) { return Edit(call, /*save=*/true); }

constexpr std::string_view kEdit =
    "file:s before:s values:o diff:s findings:a syntax_error?:s untrusted:a";

// clang-format off
constexpr auto kSetupRoutes = std::to_array<Route>({
  {"GET", "/v1/manifest/schema", "setup", "The manifest's JSON Schema", "", "properties:o", Schema},
  {"POST", "/v1/manifest/preview", "setup", "What changes, each a path and a value, would do", "changes:a", kEdit, Preview},
  {"PUT", "/v1/manifest", "setup", "Makes them", "changes:a before:s", kEdit, Save},
});
// clang-format on

}  // namespace

std::span<const Route> SetupRoutes() { return kSetupRoutes; }

}  // namespace agentbox

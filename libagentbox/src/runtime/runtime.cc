#include "agentbox/runtime.h"

#include "agentbox/fleet.h"
#include "base/error.h"
#include "fleet/bundle.h"
#include "fleet/submitter.h"
#include "mcp/attend.h"
#include "mcp/learning.h"
#include "mesh/mesh_impl.h"
#include "payments/payments_impl.h"
#include "run/context.h"
#include "run/state_journal.h"
#include "runtime/access.h"
#include "slots/authorizer.h"
#include "telemetry/telemetry.h"

namespace agentbox {
namespace {

// Each gets adapters of its own: the runtime's may own runs, which could then never let go of them.
RunServices ServicesWith(Adapters adapters) {
  adapters.orchestrator.reset();
  const auto slots_in = [adapters](const RunServices::Context& context) {
    return std::bind_front(RuntimeAccess::SlotsOf,
                           Backends::Create(context, RuntimeAccess::RunsOf(context), adapters));
  };
  return {.attend =
              [slots_in](const RunServices::Context& context, Session::Impl& session) {
                return Attend(context, session, slots_in(context));
              },
          .offer =
              [slots_in](const RunServices::Context& context, std::string_view task) {
                return OffersFor(slots_in(context)(Party()), context->project, task);
              },
          .cluster = ClusterOrchestrator};
}

}  // namespace

absl::StatusOr<Runtime> Runtime::Open(const RuntimeOptions& options) {
  ABX_ASSIGN_OR_RETURN(Project project, Project::Load(options.project, options.manifest_file));
  if (options.manifest) {
    project = {.directory = project.directory,
               .root = project.root,
               .manifest = *options.manifest,
               .made_in_code = true};
  }
  ABX_ASSIGN_OR_RETURN(State state, State::Locate(options.state));
  ABX_ASSIGN_OR_RETURN(Journal journal, OpenJournalOf(state, options.identity));
  const Observability& watched = project.manifest.observability;
  ABX_ASSIGN_OR_RETURN(auto telemetry,
                       Telemetry::Create(watched.metrics, watched.otlp_endpoint.empty()
                                                              ? GetEnv("AGENTBOX_OTLP_ENDPOINT")
                                                              : watched.otlp_endpoint));
  const auto context = std::make_shared<const Runs::Context>(
      Runs::Context{.project = std::move(project),
                    .state = std::move(state),
                    .journal = std::move(journal),
                    .accepted_digest = Lower(Trim(options.trust)),
                    .telemetry = std::move(telemetry),
                    .services = ServicesWith(options.adapters)});
  const auto backends = Backends::Create(context, Runs(context), options.adapters);
  return Runtime(Runs(context), Slots(std::make_shared<SlotAuthorizer>(backends, Party())));
}

absl::StatusOr<Batch> Work(const WorkOptions& options, RunObserver observer) {
  return StartWork(
      options, std::move(observer),
      [](const fs::path& project, const fs::path& state, const Manifest& manifest,
         const Identity& key) -> absl::StatusOr<RunServices::Context> {
        ABX_ASSIGN_OR_RETURN(
            const Runtime runtime,
            Runtime::Open(
                {.project = project, .state = state, .manifest = manifest, .identity = key}));
        return RuntimeAccess::ContextOf(runtime.runs());
      });
}

Slots Runtime::SlotsFor(const Actor& actor) const {
  return Slots(std::make_shared<SlotAuthorizer>(
      slots_.authorizer_->backends(),
      Party{actor.identity.did(), actor.mandate, actor.identity, actor.secrets}));
}

absl::StatusOr<Toolbox> Runtime::OpenToolbox(const ToolboxOptions& options) const {
  ABX_RETURN_IF_ERROR(runs_.context_->CheckReady());
  const std::shared_ptr<Backends>& backends = slots_.authorizer_->backends();
  const Manifest& manifest = project().manifest;
  RedactorOptions redaction = manifest.Redaction(manifest.privacy_filter.events);
  for (std::string& secret : backends->KnownSecrets())
    redaction.secrets.push_back(std::move(secret));
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, Redactor::Create(redaction));
  return Tools::Handle(std::make_shared<Tools>(
      Tools::Setting{.context = runs_.context_,
                     .slots_for = std::bind_front(RuntimeAccess::SlotsOf, backends),
                     .options = options,
                     .redactor = redactor}));
}

Inbox Runtime::inbox() const { return Inbox::Impl::Handle(runs_.context_); }

// Messages and payment receipts are the owner's, not any project's.
Mesh Runtime::mesh() const {
  return Mesh::Impl::Handle(std::make_shared<Mesh::Impl>(
      runs_.context_, runs_, *slots_.InScope(kSharedScope),
      std::bind_front(&Backends::KnownSecrets, slots_.authorizer_->backends())));
}

Payments Runtime::payments() const {
  return Payments::Impl::Handle(
      std::make_shared<Payments::Impl>(runs_.context_, *slots_.InScope(kSharedScope)));
}

absl::StatusOr<std::string> Runtime::Metrics() const {
  const Telemetry& telemetry = *runs_.context_->telemetry;
  if (!telemetry.metrics())
    return NotFound("metrics are off; set observability.metrics = true in agentbox.toml");
  return telemetry.Exposition();
}

const Project& Runtime::project() const { return runs_.context_->project; }
const State& Runtime::state() const { return runs_.context_->state; }
const Journal& Runtime::journal() const { return runs_.context_->journal; }
const Identity& Runtime::identity() const { return journal().identity(); }

}  // namespace agentbox

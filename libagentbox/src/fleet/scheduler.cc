#include "fleet/scheduler.h"

#include <unistd.h>

#include "agentbox/text.h"
#include "base/subprocess.h"

namespace agentbox {
namespace {

class Slurm : public Scheduler {
 public:
  explicit Slurm(const JobRecord& job) : job_(job) {}

  absl::Status Submit(const std::string& name, const Strings& argv, size_t count) override {
    const uint64_t jobs = job_.jobs();
    Strings command = job_.settings()["args"].strings();
    command.insert(command.begin(), "sbatch");
    Extend(command,
           {"--job-name=" + name, Cat("--array=0-", count - 1, jobs == 0 ? "" : Cat('%', jobs)),
            Cat("--chdir=", job_.bundle()), "--output=logs/%x-%a.log"});
    std::string script =
        Cat("#!/bin/sh\nexport AGENTBOX_SECRETS=", QuoteForShell(job_.settings()["secrets"].str()),
            "\nexec");
    for (const std::string& word : argv) Append(script, ' ', QuoteForShell(word));
    return Call(command, script + '\n').status();
  }

  absl::StatusOr<bool> IsActive(const std::string& name) override {
    ABX_LET(const std::string listing,
            Call({"squeue", "--noheader", "--all", "--me", "--format=%i", "--name=" + name}));
    return !Trim(listing).empty();
  }

  absl::Status Cancel(const std::string& name) override {
    return Call({"scancel", Cat("--user=", geteuid()), "--name=" + name}).status();
  }

 private:
  // Slurm hands this environment to the job, so it must hold none of the user's keys.
  static absl::StatusOr<std::string> Call(Strings argv, std::string_view input = {}) {
    return RunTool(std::move(argv),
                   VariablesStartingWith(
                       {"PATH=", "HOME=", "LANG=", "SLURM_CONF", "SLURM_CLUSTERS=", "SBATCH_"}),
                   input);
  }

  const JobRecord& job_;
};

class Kubernetes : public Scheduler {
 public:
  explicit Kubernetes(const JobRecord& job) : job_(job) {}

  absl::Status Submit(const std::string& name, const Strings& argv, size_t count) override {
    const uint64_t jobs = job_.jobs();
    const Json labels = Json::Object(
        {{"app.kubernetes.io/name", "agentbox"}, {"app.kubernetes.io/instance", job_.id()}});
    const Json spec = Json::Object(
        {{"completionMode", "Indexed"},
         {"completions", count},
         {"parallelism", jobs == 0 ? count : jobs},
         // One task's failure stops no other, and the submitter does the retrying.
         {"backoffLimitPerIndex", 0},
         {"ttlSecondsAfterFinished", 86400},
         {"template",
          Json::Object({{"metadata", Json::Object({{"labels", labels}})}, {"spec", Pod(argv)}})}});
    const Json document =
        Json::Object({{"apiVersion", "batch/v1"},
                      {"kind", "Job"},
                      {"metadata", Json::Object({{"name", name}, {"labels", labels}})},
                      {"spec", spec}});
    return Call({"create", "--filename=-"}, document.Canonical()).status();
  }

  absl::StatusOr<bool> IsActive(const std::string& name) override {
    ABX_LET(const std::string text,
            Call({"get", "job", name, "--ignore-not-found", "--output=json"}));
    if (Trim(text).empty()) return false;
    ABX_LET(const Json found, Json::Parse(text));
    return std::ranges::none_of(found["status"]["conditions"].items(), [](const Json& condition) {
      return condition["status"].str() == "True" &&
             Has(std::array{"Complete", "Failed"}, condition["type"].str());
    });
  }

  absl::Status Cancel(const std::string& name) override {
    return Call({"delete", "job", name, "--ignore-not-found", "--wait=false"}).status();
  }

 private:
  Json Pod(Strings argv) const {
    const Json& fleet = job_.settings();
    // Kubernetes would fill in $(NAME).
    for (std::string& word : argv) word = ReplaceAll(word, "$", "$$");
    const auto variable = [](const char* name, const char* value) {
      return Json::Object({{"name", name}, {"value", value}});
    };
    const auto mount = [](const char* name, const fs::path& path) {
      return Json::Object({{"name", name}, {"mountPath", path.native()}});
    };
    const auto volume = [](const char* name, const char* kind, const Json& source) {
      return Json::Object({{"name", name}, {kind, source}});
    };
    const Json unconfined = Json::Object({{"type", "Unconfined"}});
    const Json container = Json::Object(
        {{"name", "worker"},
         {"image", fleet["image"]},
         {"command", argv},
         {"env", Json::Array{variable("AGENTBOX_SECRETS", "/run/secrets/agentbox"),
                             variable("HOME", "/tmp/home")}},
         {"resources",
          Json::Object(
              {{"requests", Json::Object({{"cpu", fleet["cpus"].Canonical()}})},
               {"limits",
                Json::Object(
                    {{"memory", Cat((fleet["memory"].count().value_or(0) >> 20) + 512, "Mi")}})}})},
         {"volumeMounts",
          Json::Array{mount("jobs", job_.bundle().parent_path()),
                      mount("secrets", "/run/secrets/agentbox"), mount("tmp", "/tmp")}},
         // The last three let boxes start.
         {"securityContext",
          Json::Object({{"runAsNonRoot", true},
                        {"runAsUser", geteuid() == 0 ? 1000 : geteuid()},
                        {"readOnlyRootFilesystem", true},
                        {"allowPrivilegeEscalation", false},
                        {"capabilities", Json::Object({{"drop", Json::Array{"ALL"}}})},
                        {"procMount", "Unmasked"},
                        {"seccompProfile", unconfined},
                        {"appArmorProfile", unconfined}})}});
    return Json::Object(
        {{"restartPolicy", "Never"},
         {"automountServiceAccountToken", false},
         {"hostUsers", false},
         {"containers", Json::Array{container}},
         {"volumes",
          Json::Array{volume("jobs", "persistentVolumeClaim",
                             Json::Object({{"claimName", fleet["claim"]}})),
                      volume("secrets", "secret", Json::Object({{"secretName", fleet["secrets"]}})),
                      volume("tmp", "emptyDir", Json::Object())}}});
  }

  absl::StatusOr<std::string> Call(const Strings& words, std::string_view input = {}) const {
    Strings argv = job_.settings()["args"].strings();
    argv.insert(argv.begin(), {"kubectl", "--request-timeout=60s"});
    Extend(argv, words);
    // Its sign-in plugins may read any variable, and it passes none to a pod.
    return RunTool(std::move(argv), VariablesStartingWith({""}), input);
  }

  const JobRecord& job_;
};

}  // namespace

std::unique_ptr<Scheduler> Scheduler::For(const JobRecord& job) {
  if (job.orchestrator() == "slurm") return std::make_unique<Slurm>(job);
  return std::make_unique<Kubernetes>(job);
}

}  // namespace agentbox

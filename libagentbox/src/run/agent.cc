#include "run/agent.h"

#include <array>

#include "base/error.h"
#include "base/subprocess.h"
#include "box/layout.h"
#include "manifest/recipes.h"
#include "run/git.h"

namespace agentbox {
namespace {

using Values = std::map<std::string, std::string>;

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kPlaceholders = {
    {{"{task}", "AGENTBOX_TASK"},
     {"{model}", "AGENTBOX_MODEL"},
     {"{workspace}", "AGENTBOX_WORKSPACE"}}};

// One pass, so that a placeholder inside a value stays text.
std::string Fill(std::string_view text, const Values& values) {
  std::string out;
  while (!text.empty()) {
    const auto value = text[0] == '{' ? values.find(std::string(text.substr(0, text.find('}') + 1)))
                                      : values.end();
    out += value == values.end() ? text.substr(0, 1) : value->second;
    text.remove_prefix(value == values.end() ? 1 : value->first.size());
  }
  return out;
}

absl::StatusOr<AgentSpec> FindAgent(const Manifest& manifest, const std::string& name) {
  if (const auto found = manifest.agents.find(name); found != manifest.agents.end())
    return found->second;
  std::vector<std::string> names;
  for (const auto& entry : manifest.agents) names.push_back(entry.first);
  return NotFound("there is no agent '", name, "'; use ", Join(names, ", "),
                  ", or define it under [agents] in agentbox.toml");
}

absl::Status TakeKey(const Runs::Context& context, const std::string& agent, AgentLaunch& launch,
                     Policy& policy) {
  if (launch.spec.key.empty()) return absl::OkStatus();
  std::vector<std::string> names = launch.spec.key_from;
  names.insert(names.begin(), launch.spec.key);
  // What the caller granted by name comes before what happens to be in the environment.
  const std::array<std::function<std::string(const std::string&)>, 4> sources = {
      [&](const std::string& name) {
        return policy.box.env.contains(name) ? policy.box.env[name] : "";
      },
      [&](const std::string& name) {
        return policy.box.secrets.contains(name) ? policy.box.secrets[name] : "";
      },
      GetEnv,
      [&](const std::string& name) {
        return ReadFile(SecretFile(context.state, name).value_or(""), 65536).value_or("");
      }};
  for (const auto& source : sources) {
    for (const std::string& name : names) {
      const std::string key(Trim(source(name)));
      if (key.empty()) continue;
      if (!Has(policy.redaction.secrets, key)) policy.Hide(name, key);
      launch.env[launch.spec.key] = key;
      return absl::OkStatus();
    }
  }
  return Unready(agent, " needs an API key; set ", names.back(), ", or run `abx secret set ",
                 names.back(), '`');
}

// Looks where the box will, so that a missing agent is found before anything is recorded.
absl::Status CheckProgram(const Runs::Context& context, const std::string& program,
                          const AgentSpec& spec) {
  if (!Contains(program, "/")) {
    if (FindInPath(program)) return absl::OkStatus();
    return Unready(program, " is not in PATH; install it",
                   spec.install.empty() ? "" : " with: " + spec.install);
  }
  fs::path path = fs::path(program).lexically_normal();
  if (IsWithin(path, kWorkspacePath)) path = path.lexically_relative(kWorkspacePath);
  if (path.is_absolute()) {
    return IsExecutableFile(path) ? absl::OkStatus()
                                  : Unready(program, " is missing or not executable");
  }
  ABX_RETURN_IF_ERROR(Repository::Open(context.project.root).status());
  if (Git::InCheckout(context.project.root).Run({"cat-file", "-e", Cat("HEAD:", path)}).ok())
    return absl::OkStatus();
  return Unready(program,
                 " is not in the last commit, which is all that the agent gets; commit it");
}

absl::Status PlanShellCommand(const Runs::Context& context, const RunOptions& options,
                              AgentLaunch& launch) {
  ABX_ASSIGN_OR_RETURN(std::string script, ReferToVariables(Trim(options.command)));
  script = ReplaceAll(script, "{args}", "\"$@\"");
  if (!options.args.empty() && !Contains(script, "$@") && !Contains(script, "$1"))
    script += " \"$@\"";
  launch.argv = {"/bin/sh", "-c", script, "sh"};
  launch.argv.insert(launch.argv.end(), options.args.begin(), options.args.end());
  launch.programs = ProgramsIn(options.command);
  // The caller wrote this command, so a program that it starts by its full path is granted too.
  const std::string_view line = Trim(options.command);
  const std::string first(line.substr(0, line.find_first_of(" \t\n;")));
  if (!first.starts_with('/') || !IsWord(first, "/._+-@")) return absl::OkStatus();
  launch.programs.push_back(first);
  return CheckProgram(context, first, launch.spec);
}

absl::Status PlanTemplate(const Runs::Context& context, const RunOptions& options,
                          const Values& values, AgentLaunch& launch) {
  const AgentSpec& spec = launch.spec;
  std::vector<std::string> extra;
  if (!options.model.empty()) {
    for (const std::string& word : spec.model_args) extra.push_back(Fill(word, values));
  }
  if (!values.at("{base_url}").empty()) {
    for (const std::string& word : spec.base_url_args) extra.push_back(Fill(word, values));
  }
  for (const std::string& word : options.args)
    extra.push_back(spec.command.empty() ? Fill(word, values) : word);
  for (const std::string& word : spec.command) {
    if (word != "{args}") launch.argv.push_back(Fill(word, values));
    if (word == "{args}") launch.argv.insert(launch.argv.end(), extra.begin(), extra.end());
  }
  if (!Has(spec.command, "{args}"))
    launch.argv.insert(launch.argv.end(), extra.begin(), extra.end());
  if (launch.argv.empty())
    return Invalid("the agent ", options.agent, " has no command; give one with --command");
  // What a project may name without trust is decided on the template, so the task must not pick it.
  if (!spec.command.empty() && spec.command[0] != launch.argv[0] &&
      !spec.command[0].starts_with("{workspace}/")) {
    return Invalid("the program of the agent ", options.agent, " cannot be a placeholder");
  }
  launch.argv[0] = ExpandHome(launch.argv[0]);
  if (!spec.version_args.empty()) {
    launch.version_argv = spec.version_args;
    launch.version_argv.insert(launch.version_argv.begin(), launch.argv[0]);
  }
  return CheckProgram(context, launch.argv[0], spec);
}

}  // namespace

absl::StatusOr<std::string> ReferToVariables(std::string_view shell_command) {
  std::string out;
  char quote = '\0';
  while (!shell_command.empty()) {
    const auto* const found = std::ranges::find_if(
        kPlaceholders, [&](const auto& entry) { return shell_command.starts_with(entry.first); });
    if (found != kPlaceholders.end() && !out.ends_with('$')) {
      // Quoting starts afresh inside these, and following that would take a shell's whole parser.
      if (Contains(out, "<<") || (quote != '\0' && (Contains(out, "$(") || Contains(out, "`")))) {
        return Invalid("cannot quote ", found->first,
                       " safely in a here-document or a nested command; write \"$", found->second,
                       "\" there");
      }
      const std::string_view leave = quote == '\'' ? "'" : "";
      const std::string_view guard = quote == '"' ? "" : "\"";
      Append(out, leave, guard, "${", found->second, '}', guard, leave);
      shell_command.remove_prefix(found->first.size());
      continue;
    }
    const char c = shell_command[0];
    if ((c == '\'' || c == '"') && (quote == '\0' || quote == c)) quote = quote == c ? '\0' : c;
    std::string_view taken = shell_command.substr(0, c == '\\' && quote != '\'' ? 2 : 1);
    const bool comment =
        c == '#' && quote == '\0' && (out.empty() || Contains(" \t\n;", {&out.back(), 1}));
    if (comment) taken = shell_command.substr(0, shell_command.find('\n'));
    out += taken;
    shell_command.remove_prefix(taken.size());
  }
  return out;
}

absl::StatusOr<AgentLaunch> AgentLaunch::Plan(const Runs::Context& context,
                                              const RunOptions& options, Policy& policy) {
  if (Trim(options.task).empty()) return Invalid("the task is empty; say what the agent should do");
  if (options.task.find('\0') != std::string::npos)
    return Invalid("the task holds a NUL byte; save it as plain text");
  AgentLaunch launch;
  ABX_ASSIGN_OR_RETURN(launch.spec, FindAgent(context.project.manifest, options.agent));
  const AgentSpec& spec = launch.spec;
  const auto granted_url = policy.box.env.find(spec.base_url_env);
  const Values values = {
      {"{task}", options.task},
      {"{model}", options.model},
      {"{workspace}", Cat(kWorkspacePath)},
      {"{base_url}", granted_url == policy.box.env.end() ? spec.base_url : granted_url->second}};
  for (const auto& [placeholder, variable] : kPlaceholders)
    launch.env[Cat(variable)] = values.at(Cat(placeholder));
  if (!spec.base_url_env.empty() && !values.at("{base_url}").empty())
    launch.env[spec.base_url_env] = values.at("{base_url}");
  ABX_RETURN_IF_ERROR(Trim(options.command).empty() ? PlanTemplate(context, options, values, launch)
                                                    : PlanShellCommand(context, options, launch));
  ABX_RETURN_IF_ERROR(TakeKey(context, options.agent, launch, policy));
  return launch;
}

void AgentLaunch::AddTo(BoxSpec& box) const {
  box.argv = argv;
  box.programs.insert(box.programs.end(), programs.begin(), programs.end());
  for (const auto& [name, value] : env) box.env[name] = value;
  box.env.insert(spec.env.begin(), spec.env.end());
  box.egress.allow.insert(box.egress.allow.end(), spec.hosts.begin(), spec.hosts.end());
  for (const std::string& path : spec.read_only) box.read_only.push_back(ExpandHome(path));
}

}  // namespace agentbox

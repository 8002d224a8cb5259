// A project's first manifest.

#include "agentbox/text.h"
#include "manifest/authoring.h"
#include "manifest/layer.h"
#include "manifest/placeholders.h"
#include "manifest/toml.h"

namespace agentbox {
namespace {

std::string List(Strings items) {
  std::erase(items, "");
  for (std::string& item : items) item = QuoteJson(item);
  return Cat('[', Join(items, ", "), ']');
}

absl::StatusOr<Strings> StringsIn(const TomlNode* node, std::string_view what) {
  Strings strings;
  if (node == nullptr) return strings;
  for (const TomlNode& item :
       node->type == TomlNode::Type::kArray ? node->children : std::vector{*node}) {
    if (!item.value.is_string())
      return Invalid("blackbox.toml:", item.begin.line, ": ", what,
                     " must be text, or a list of it");
    strings.push_back(item.value.bytes());
  }
  return strings;
}

absl::StatusOr<std::string> ConvertAdapter(const TomlNode& adapter) {
  const TomlNode* given = adapter.Find("command");
  ABX_LET(Strings command, StringsIn(given, "a command"));
  if (command.empty()) return "";
  if (const std::string line = command[0]; given->type != TomlNode::Type::kArray) {
    const std::vector<std::string_view> words = Fields(line, ' ');
    command.assign(words.begin(), words.end());
    if (!IsWord(line, " /._-{}=:,@+") || words.empty() || Contains(words[0], "=")) {
      ABX_LET(const std::string script, ReferToVariables(line));
      command = {"sh", "-c", script};
    }
  }
  return Cat("\n[agents.", IsWord(adapter.key, "_-") ? adapter.key : QuoteJson(adapter.key),
             "]\ncommand = ", List(command), '\n');
}

std::string Inclusions(const fs::path& root) {
  const std::string text = ProjectText(root / ".worktreeinclude");
  Strings patterns;
  for (const std::string_view line : Fields(text, '\n')) {
    if (!line.starts_with('#')) patterns.emplace_back(Trim(line));
  }
  if (patterns.empty()) return "";
  return Cat("\n[workspace]\n# Ignored files that the agent gets too.\ninclude = ", List(patterns),
             '\n');
}

}  // namespace

absl::StatusOr<Starter> StarterManifest(const fs::path& root) {
  const TomlDocument blackbox = ParseToml(ProjectText(root / "blackbox.toml"));
  if (!blackbox.error.empty())
    return Invalid("blackbox.toml:", blackbox.error_at.line, ": not valid TOML: ", blackbox.error);
  ABX_LET(const Strings checks, StringsIn(blackbox.root.Find("verify", "commands"), "a check"));
  const TestPlan plan = DetectTests(root);
  Starter starter;
  starter.text = Cat(
      "# What an agent may do here. `abx check` shows the effect, `abx check --reference` every "
      "key.\n\n",
      plan.programs.empty() ? "" : Cat("[box]\nprograms = ", List(plan.programs), "\n\n"),
      "[egress]\n# Nothing is reachable but these, and the provider of the agent that you name.\n"
      "recipes = []\nallow = []\n\n"
      "[verify]\n# Run before the agent and before the checks, with hosts of its own.\n",
      "setup = ", List({plan.setup}), "\nsetup_recipes = ", List({plan.recipe}),
      "\n# Run on the agent's patch, in a fresh box. Without them a run is \"unchecked\".\n",
      "commands = ", List(checks.empty() ? Strings{plan.command} : checks), '\n');
  Manifest scratch = Manifest::Default();
  starter.grants = ApplyLayer(starter.text, root / "agentbox.toml", scratch).grants;

  starter.text += Inclusions(root);
  if (const TomlNode* adapters = blackbox.root.Find("adapters")) {
    for (const TomlNode& adapter : adapters->children) {
      ABX_LET(const std::string table, ConvertAdapter(adapter));
      starter.text += table;
    }
  }
  ABX_TRY(Explain("cannot convert blackbox.toml", Manifest::Parse(starter.text).status()));
  return starter;
}

}  // namespace agentbox

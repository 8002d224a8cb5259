#include "model/tool_call.h"

#include "base/shell_words.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

// A subagent's own calls are seen, so starting one counts as reading.
constexpr std::string_view kReadingTools =
    " read read_file read_many_files view view_image glob grep grep_search search_file_content ls"
    " list list_directory search_files webfetch web_fetch websearch google_web_search todowrite"
    " todoread write_todos update_plan update_topic toolsearch agent task spawn_agent wait_agent"
    " invoke_agent ";
constexpr std::string_view kEditingTools =
    " write edit multiedit notebookedit write_file edit_file create_file replace apply_patch patch"
    " str_replace_editor str_replace_based_edit_tool ";
// These change no file but those that their command names.
constexpr std::string_view kPlainPrograms =
    " : [ cat cd chmod cut date diff echo false grep head ls mkdir nl printf pwd rg sed sleep sort"
    " stat tail tee test touch tr true uniq wc which ";
constexpr std::string_view kReadingGit = " blame diff grep log ls-files rev-parse show status ";

// Codex has the model write JavaScript, which calls the tools.
std::string CommandsInScript(std::string_view script) {
  Strings commands;
  for (size_t at = 0; (at = script.find("tools.", at)) != std::string_view::npos; ++at) {
    std::string_view rest = script.substr(at);
    if (!Consume(rest, "tools.exec_command(")) return "";
    rest.remove_prefix(std::min(rest.find("cmd"), rest.size()));
    if (!Contains(rest, ":")) return "";
    rest = Trim(rest.substr(rest.find(':') + 1));
    size_t end = 1;
    while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2U : 1U;
    const Json command = Json::ParseOrNull(rest.substr(0, end + 1));
    if (!command.is_string()) return "";
    commands.push_back(command.bytes());
  }
  return Join(commands, "\n");
}

// Those that a patch in Codex's own form names, wherever in the input it is.
Strings FilesOfPatch(const std::string& input) {
  Strings files;
  const std::string text = ReplaceAll(input, "\\n", "\n");
  for (std::string_view line : Fields(text, '\n')) {
    if (Consume(line, "*** Add File: ") || Consume(line, "*** Update File: ") ||
        Consume(line, "*** Delete File: "))
      files.emplace_back(line);
  }
  return files;
}

bool NamesFile(std::string_view text, std::string_view path) {
  return Contains(text, path.substr(path.rfind('/') + 1));
}

bool CommandMayChange(const std::string& command, std::string_view path) {
  const ShellScript script = SplitShell(command);
  const auto stands_for_it = [path](const std::string& word) {
    return NamesFile(word, path) || word.find_first_of("$*?[{`") != std::string::npos;
  };
  return !script.substitutions.empty() || std::ranges::any_of(script.outputs, stands_for_it) ||
         std::ranges::any_of(script.commands, [&](const SimpleCommand& simple) {
           const Strings& words = simple.words;
           if (words.empty()) return false;
           if (words[0] == "git") return words.size() < 2 || !IsAmong(kReadingGit, words[1]);
           if (!IsAmong(kPlainPrograms, words[0])) return true;
           return IsAmong(" chmod sed sort tee touch uniq ", words[0]) &&
                  (Has(words, "-R") || std::ranges::any_of(words, stands_for_it));
         });
}

}  // namespace

std::string CommandOfCall(const MessagePart& call) {
  if (call.name == "exec" && call.input.is_string()) return CommandsInScript(call.input.str());
  if (IsAmong(kEditingTools, Lower(call.name))) return "";
  const Json& command = call.input[call.input["cmd"].is_null() ? "command" : "cmd"];
  const Strings words = command.strings();
  if (words.size() == 3 && words[1].starts_with('-') && words[1].ends_with('c')) return words[2];
  return command.is_string() ? command.bytes() : Join(words, " ");
}

std::string InputOfCall(const MessagePart& call) {
  return call.input.is_string() || call.input.is_null() ? call.input.bytes()
                                                        : call.input.Canonical();
}

std::string GistOfCall(const MessagePart& call) {
  if (std::string command = CommandOfCall(call); !command.empty()) return command;
  if (const Strings files = FilesOfPatch(InputOfCall(call)); !files.empty())
    return "apply_patch " + Join(files, " ");
  for (const char* key : {"file_path", "filePath", "notebook_path", "pattern", "path", "url",
                          "query", "description"}) {
    std::string_view value = call.input[key].str();
    Consume(value, "/workspace/");
    if (!value.empty()) return Cat(call.name, ' ', value);
  }
  return Cat(Trim(Cat(call.name, ' ', TruncateUtf8(InputOfCall(call), 300))));
}

bool MayChangeFile(const MessagePart& call, std::string_view path) {
  const std::string name = Lower(call.name);
  if (IsAmong(kReadingTools, name)) return false;
  if (IsAmong(kEditingTools, name)) return NamesFile(InputOfCall(call), path);
  const std::string command = CommandOfCall(call);
  return command.empty() || CommandMayChange(command, path);
}

}  // namespace agentbox

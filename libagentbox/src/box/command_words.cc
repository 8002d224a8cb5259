#include "box/command_words.h"

#include "base/shell_words.h"

namespace agentbox {
namespace {

constexpr int kMaxScriptNesting = 4;

// Whether the word after `word` is run too.
bool LeadsToProgram(std::string_view word) {
  // The last line is how hook managers' settings introduce a command.
  constexpr std::string_view kLeaders =
      " ! . source exec env command time nice nohup timeout xargs sudo if then elif else while"
      " until do { sh bash dash zsh ksh fish python node nodejs deno bun tsx ts-node npx ruby perl"
      " php lua awk gawk java pwsh uv poetry pipenv bundle go run"
      " - entry: run: script: command: ";
  word.remove_prefix(word.rfind('/') + 1);
  if (word.starts_with("python")) word = "python";
  return !word.empty() && Contains(kLeaders, Cat(' ', word, ' '));
}

void AddWords(std::string_view script, int depth, std::vector<CommandWord>& words) {
  if (depth > kMaxScriptNesting) return;
  // Returns whether the next word is in a program's place.
  const auto add = [&](std::string_view word, bool leads) {
    const bool has_value = Contains(word.substr(0, word.find(' ')), "=");
    const bool aside = has_value || word.starts_with('-') || IsDigit(word[0]);
    const bool runs = leads && !aside;
    if (runs) leads = LeadsToProgram(word);
    if (has_value) word.remove_prefix(word.find('=') + 1);
    // As in `sh -c "..."`.
    if (runs && Contains(word, " ")) AddWords(word, depth + 1, words);
    const size_t variable = word.rfind('$');
    const bool is_partial = variable != std::string_view::npos;
    if (is_partial) word.remove_prefix(std::min(word.find('/', variable), word.size() - 1) + 1);
    if (!word.empty()) words.push_back({std::string(word), runs, is_partial, has_value});
    return leads;
  };
  const ShellScript split = SplitShell(script);
  for (const std::string& inner : split.substitutions) AddWords(inner, depth + 1, words);
  for (const std::string& output : split.outputs) add(output, false);
  for (const SimpleCommand& command : split.commands) {
    bool leads = true;
    for (const std::string& word : command.words) leads = add(word, leads);
  }
}

}  // namespace

std::vector<CommandWord> CommandWords(std::string_view script) {
  std::vector<CommandWord> words;
  AddWords(script, 0, words);
  return words;
}

}  // namespace agentbox

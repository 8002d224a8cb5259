#include "box/command_words.h"

#include <algorithm>

#include "base/strings.h"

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

class WordSplitter {
 public:
  WordSplitter(std::vector<CommandWord>& words, int depth) : words_(words), depth_(depth) {}

  void Split(std::string_view script) {
    char quote = 0;
    for (size_t at = 0; at < script.size(); ++at) {
      const char c = script[at];
      if (quote != '\'' && (c == '`' || script.substr(at, 2) == "$(")) {
        at = Substitute(script, at);
      } else if (c == '\\' && quote != '\'' && at + 1 < script.size()) {
        if (script[++at] != '\n') word_ += script[at];
      } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
        quote = quote != 0 ? '\0' : c;
      } else if (quote == 0 && c == '#' && word_.empty()) {
        at = std::min(script.find('\n', at), script.size()) - 1;
      } else if (quote == 0 && Contains(" \t\r\n;&|()<>", {&c, 1})) {
        EndWord();
        if (Contains("\n;&|()", {&c, 1})) runs_ = true;
        if (c == '>') runs_ = false;
      } else {
        word_ += c;
      }
    }
    EndWord();
  }

 private:
  void Nested(std::string_view script) {
    if (depth_ < kMaxScriptNesting) WordSplitter(words_, depth_ + 1).Split(script);
  }

  // Returns where the substitution at `start` ends.
  size_t Substitute(std::string_view script, size_t start) {
    const bool ticks = script[start] == '`';
    const size_t first = start + (ticks ? 1 : 2);
    size_t end = first;
    for (int open = 1; end < script.size(); ++end) {
      if (!ticks && script[end] == '(') ++open;
      if (script[end] == (ticks ? '`' : ')') && --open == 0) break;
    }
    Nested(script.substr(first, end - first));
    word_ += '$';
    return end;
  }

  void EndWord() {
    if (word_.empty()) return;
    std::string_view word = word_;
    const bool has_value = Contains(word.substr(0, word.find(' ')), "=");
    const bool aside = has_value || word.starts_with('-') || IsDigit(word[0]);
    const bool runs = runs_ && !aside;
    if (!aside) runs_ = runs_ && LeadsToProgram(word);
    if (has_value) word.remove_prefix(word.find('=') + 1);
    // As in `sh -c "..."`.
    if (runs && Contains(word, " ")) Nested(word);
    const size_t variable = word.rfind('$');
    const bool is_partial = variable != std::string_view::npos;
    if (is_partial) word.remove_prefix(std::min(word.find('/', variable), word.size() - 1) + 1);
    if (!word.empty()) words_.push_back({std::string(word), runs, is_partial, has_value});
    word_.clear();
  }

  std::vector<CommandWord>& words_;
  int depth_;
  std::string word_;
  bool runs_ = true;
};

}  // namespace

std::vector<CommandWord> CommandWords(std::string_view script) {
  std::vector<CommandWord> words;
  WordSplitter(words, 0).Split(script);
  return words;
}

}  // namespace agentbox

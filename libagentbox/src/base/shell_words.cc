#include "base/shell_words.h"

namespace agentbox {
namespace {

class ShellReader {
 public:
  ShellReader(std::string_view text, ShellScript& script) : rest_(text), script_(script) {}

  void Read() {
    while (!rest_.empty()) Step();
    EndCommand();
  }

 private:
  void Step() {
    if ((word_.empty() && Consume(rest_, "2>&1")) || Consume(rest_, ">&2") || TakeSpecial()) return;
    if (Consume(rest_, "||") || Consume(rest_, "&&")) return EndCommand();
    const char c = Take(1)[0];
    if (c == '\'') {
      word_ += Take(rest_.find('\''));
      Take(1);
    } else if (c == '"') {
      while (!rest_.empty() && !Consume(rest_, "\"")) {
        if (!TakeSpecial()) word_ += Take(1);
      }
    } else if (c == '#' && word_.empty()) {
      Take(rest_.find('\n'));
    } else if (c == '>') {
      if (word_ == "2") word_.clear();
      EndWord();
      redirects_ = true;
    } else if (Contains(";&|()\n", {&c, 1})) {
      command_.captured |= c == '|';
      EndCommand();
    } else if (Contains(" \t\r<", {&c, 1})) {
      EndWord();
    } else {
      word_ += c;
    }
  }

  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Takes an escape or a substitution, if one comes next. Double quotes do not change those.
  bool TakeSpecial() {
    if (Consume(rest_, "\\")) {
      if (!Consume(rest_, "\n")) word_ += Take(1);
      return true;
    }
    if (Consume(rest_, "$(")) {
      size_t end = 0;
      for (int open = 1; end < rest_.size(); ++end) {
        open += static_cast<int>(rest_[end] == '(') - static_cast<int>(rest_[end] == ')');
        if (open == 0) break;
      }
      script_.substitutions.emplace_back(Take(end));
    } else if (Consume(rest_, "`")) {
      const size_t before = script_.commands.size();
      ShellReader(Take(rest_.find('`')), script_).Read();
      if (script_.commands.size() > before) script_.commands.back().captured = true;
    } else {
      return false;
    }
    Take(1);
    word_ += '$';
    return true;
  }

  void EndWord() {
    if (word_.empty()) return;
    command_.captured |= redirects_ && word_ != "/dev/null";
    (redirects_ ? script_.outputs : command_.words).push_back(std::exchange(word_, {}));
    redirects_ = false;
  }

  void EndCommand() {
    EndWord();
    command_.captured |= std::exchange(redirects_, false);
    if (!command_.words.empty()) script_.commands.push_back(std::move(command_));
    command_ = {};
  }

  std::string_view rest_;
  ShellScript& script_;
  std::string word_;
  bool redirects_ = false;  // The next word is where the output goes.
  SimpleCommand command_;
};

}  // namespace

ShellScript SplitShell(std::string_view script) {
  ShellScript split;
  ShellReader(script, split).Read();
  // Output that is only shown or logged is not used.
  constexpr std::array kViewers = {"tee", "tail", "head", "cat"};
  for (size_t i = 0; i + 1 < split.commands.size(); ++i) {
    if (Has(kViewers, split.commands[i + 1].words[0])) split.commands[i].captured = false;
  }
  return split;
}

}  // namespace agentbox

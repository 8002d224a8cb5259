#include "base/shell_words.h"

#include <array>
#include <utility>

#include "base/strings.h"

namespace agentbox {
namespace {

class ShellReader {
 public:
  explicit ShellReader(std::string_view script) : rest_(script) {}

  std::vector<SimpleCommand> Read() {
    while (!rest_.empty()) Step();
    EndCommand();
    // Output that is only shown or logged is not used.
    constexpr std::array kViewers = {"tee", "tail", "head", "cat"};
    for (size_t i = 0; i + 1 < commands_.size(); ++i) {
      if (Has(kViewers, commands_[i + 1].words[0])) commands_[i].captured = false;
    }
    return std::move(commands_);
  }

 private:
  void Step() {
    if (Consume(rest_, "\\\n") || Consume(rest_, "2>&1") || Consume(rest_, ">&2")) return;
    if (rest_.starts_with("$(")) return TakeSubstitution();
    if (Consume(rest_, "||") || Consume(rest_, "&&")) return EndCommand();
    const char c = rest_[0];
    rest_.remove_prefix(1);
    if (c == '\\' && !rest_.empty()) {
      word_ += Take(1);
    } else if (c == '\'') {
      word_ += Take(rest_.find('\''));
      Take(1);
    } else if (c == '"') {
      TakeQuoted();
    } else if (c == '#' && word_.empty()) {
      Take(rest_.find('\n'));
    } else if (c == '>') {
      if (word_ == "2") word_.clear();
      EndWord();
      rest_ = rest_.substr(std::min(rest_.find_first_not_of("> "), rest_.size()));
      const std::string_view target = Take(rest_.find_first_of(" \t\n;&|)"));
      command_.captured = command_.captured || target != "/dev/null";
    } else if (Contains(";&|()`\n", {&c, 1})) {
      command_.captured = command_.captured || c == '|' || c == '`';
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

  // It stays in its word.
  void TakeSubstitution() {
    size_t end = 2;
    for (int depth = 1; end < rest_.size() && depth > 0; ++end)
      depth += static_cast<int>(rest_[end] == '(') - static_cast<int>(rest_[end] == ')');
    word_ += Take(end);
  }

  void TakeQuoted() {
    while (!rest_.empty() && !Consume(rest_, "\"")) {
      if (rest_.starts_with("$(")) {
        TakeSubstitution();
      } else {
        Consume(rest_, "\\");
        word_ += Take(1);
      }
    }
  }

  void EndWord() {
    if (!word_.empty()) command_.words.push_back(std::exchange(word_, {}));
  }

  void EndCommand() {
    EndWord();
    if (!command_.words.empty()) commands_.push_back(command_);
    command_ = {};
  }

  std::string_view rest_;
  std::string word_;
  SimpleCommand command_;
  std::vector<SimpleCommand> commands_;
};

}  // namespace

std::vector<SimpleCommand> CommandsIn(std::string_view script) {
  return ShellReader(script).Read();
}

}  // namespace agentbox

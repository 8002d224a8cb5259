#include "session/shell_script.h"

namespace agentbox {
namespace {

// A trap cannot leave a function and the loops around it at once. So it sets a DEBUG trap, which
// under extdebug does that before each further command, and has the command skipped. The report's
// descriptor moves out of the way of scripts that use 9 for a lock.
constexpr std::string_view kBashPrologue = R"sh(exec 63>&9 9>&-
shopt -s expand_aliases
__abx_busy= __abx_stopped=
__abx_skip='{ [[ ! $__abx_busy || $BASH_COMMAND == __abx_status=* ]] || return 130 || ! break 9999; } 2>/dev/null'
trap '[[ ! $__abx_busy ]] || { __abx_stopped=1; shopt -s extdebug; trap "$__abx_skip" DEBUG; }' URG
)sh";

// The empty line first resets the parser, which a syntax error leaves in mid-command.
constexpr std::string_view kBashReport = R"sh(

{ __abx_status=$? __abx_busy=
[[ ! $__abx_stopped ]] || { \builtin trap - DEBUG; \builtin shopt -u extdebug; __abx_stopped=; }
\builtin echo $__abx_status >&63; } 2>/dev/null
)sh";

}  // namespace

std::string ShellPrologue(bool is_bash) {
  return Cat(is_bash ? kBashPrologue : "trap 'exit 130' URG\n");
}

std::string ShellStep(bool is_bash, std::string_view script) {
  const std::string quoted = Cat('\'', ReplaceAll(script, "'", "'\\''"), '\'');
  if (!is_bash) return Cat("command eval ", quoted, " </dev/null 9>&-\ncommand echo $? >&9\n");
  std::string step = Cat("\\builtin eval -- ", quoted);
  // An unclosed substitution corrupts the memory of bash 5.2, so what does not parse gets a
  // subshell.
  if (Contains(script, "$(") || Contains(script, "<(") || Contains(script, ">(")) {
    step = Cat("if (\\builtin shopt -s extglob; \\builtin eval $'set -n\\n'", quoted,
               ") 2>/dev/null; then ", step, "; else (", step, "); fi");
  }
  return Cat("for __abx_busy in 1; do ", step, "; done </dev/null 63>&-", kBashReport);
}

}  // namespace agentbox

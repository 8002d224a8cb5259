#include "pager.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "agentbox/text.h"
#include "console.h"

namespace abx {
namespace {

// Git knows GIT_PAGER, core.pager and PAGER. With these flags, `less` steps aside for a short text.
constexpr const char* kPagerScript = R"sh(
pager=$(git var GIT_PAGER 2>/dev/null) && command -v "${pager%% *}" >/dev/null || case $pager in *=*) ;; *) pager=cat ;; esac
export LESS="${LESS-FRX}"
eval "$pager")sh";

std::string Coloured(std::string_view line) {
  // Not even its own colours act: they could hide a line from the reader.
  std::string text = agentbox::EscapeForTerminal(line);
  if (text.starts_with("diff ")) return Styled(STDOUT_FILENO, Style::kBold, text);
  if (text.starts_with('+')) return Styled(STDOUT_FILENO, Style::kGood, text);
  return text.starts_with('-') ? Styled(STDOUT_FILENO, Style::kBad, text) : text;
}

}  // namespace

PatchPager::~PatchPager() {
  if (!line_.empty()) Show(Coloured(line_)).IgnoreError();
  if (pager_ != nullptr) pclose(pager_);
}

absl::Status PatchPager::Show(std::string_view lines) {
  if (!std::exchange(begun_, true)) {
    // NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): it is a constant.
    pager_ = popen(kPagerScript, "we");
    // Ctrl-C is then the pager's.
    if (pager_ != nullptr) std::signal(SIGINT, SIG_IGN);
  }
  return Write(pager_ == nullptr ? STDOUT_FILENO : fileno(pager_), lines);
}

absl::Status PatchPager::Feed(std::string_view piece) {
  std::string lines;
  for (size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;
       piece.remove_prefix(end + 1))
    lines += Coloured(std::exchange(line_, {}).append(piece.substr(0, end))) + '\n';
  line_ += piece;
  return lines.empty() ? absl::OkStatus() : Show(lines);
}

}  // namespace abx

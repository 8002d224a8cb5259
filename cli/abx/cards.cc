#include "cards.h"

#include <poll.h>
#include <unistd.h>

#include <optional>
#include <set>

#include "agentbox/text.h"
#include "console.h"
#include "terminal.h"

namespace abx {
namespace {

using agentbox::Card;

std::string Numbered(const std::vector<std::string>& options) {
  std::string text;
  for (size_t i = 0; i < options.size(); ++i)
    text += Text("  ", i + 1, ". ", OneLine(options[i]), '\n');
  return text;
}

// What comes hard upon a line was pasted with it. Only a raw terminal gives up an unfinished one.
std::string RestOfPaste() {
  const TerminalMode raw(TerminalMode::Kind::kRaw);
  std::string rest;
  char c = 0;
  for (pollfd typed{STDIN_FILENO, POLLIN, 0};
       poll(&typed, 1, 100) > 0 && read(STDIN_FILENO, &c, 1) == 1;)
    rest += c == '\r' ? '\n' : c;
  return rest;
}

// A card that is being put to the person.
struct OpenCard {
  // Nothing at the end of input, once the card has been settled, or after a stop.
  std::optional<std::string> ReadLine(std::string_view prompt, bool hidden) const {
    std::optional<TerminalMode> quiet;
    if (hidden) quiet.emplace(TerminalMode::Kind::kNoEcho);
    Note(prompt);
    std::string line;
    const auto over = [&] {
      for (pollfd typed{STDIN_FILENO, POLLIN, 0}; poll(&typed, 1, 0) > 0;) {
        char c = 0;
        if (read(STDIN_FILENO, &c, 1) != 1) return true;
        line += c;
        if (c == '\n') return true;
      }
      const absl::StatusOr<Card> now = inbox.Get(card.id);
      return !now.ok() || now->answered;
    };
    inbox.Await(over, stop, STDIN_FILENO).IgnoreError();
    const bool whole = line.ends_with('\n');
    if (whole && hidden) line += RestOfPaste();
    // Half an answer must not reach the next card, or the shell.
    if (!whole) tcflush(STDIN_FILENO, TCIFLUSH);
    if (hidden || !whole) Note("\n");
    if (line.ends_with('\n')) line.pop_back();
    return whole ? std::optional(line) : std::nullopt;
  }

  const agentbox::Inbox& inbox;
  const Card& card;
  const std::stop_token& stop;
};

std::optional<agentbox::CardAnswer> ReadAnswer(const OpenCard& open) {
  const Card& card = open.card;
  agentbox::CardAnswer answer;
  for (const agentbox::CardField& field : card.fields) {
    const std::string prompt =
        Text(Numbered(field.options), OneLine(field.label),
             field.type == "bool" ? " (yes or no)" : "", " [", OneLine(field.preset), "]: ");
    const std::optional<std::string> line = open.ReadLine(prompt, /*hidden=*/false);
    if (!line) return std::nullopt;
    if (!line->empty()) answer.values[field.key] = *line;
  }
  if (!card.fields.empty()) return answer;
  const bool free = card.kind == "ask" || card.kind == "secret";
  const std::optional<std::string> line = open.ReadLine(
      Text(free ? "Your answer" : "yes or no, then any comment", " (Enter leaves it for later): "),
      card.kind == "secret");
  if (!line || line->empty()) return std::nullopt;
  answer.value = line->substr(0, free ? std::string::npos : line->find_first_of(" ,"));
  answer.comment =
      line->substr(std::min(line->find_first_not_of(" ,", answer.value.size()), line->size()));
  return answer;
}

}  // namespace

std::string DescribeCard(int fd, const agentbox::Inbox& inbox, const Card& card) {
  std::string text =
      Text(Styled(fd, Style::kBold, Text("Card ", card.id, ": ", OneLine(card.title))), '\n',
           card.kind, ", from ", OneLine(card.asker), '\n', Quoted(card.body));
  const absl::StatusOr<std::string> content = inbox.Content(card.id);
  if (!content.ok()) {
    text +=
        Styled(fd, Style::kWarn, Text("It is not all shown: ", content.status().message(), '\n'));
  } else {
    text += card.kind == "artifact" ? "It is a page; `abx serve --write` shows it.\n"
                                    : Quoted(*content);
  }
  if (!card.destination.empty())
    text +=
        Styled(fd, Style::kWarn, Text("What you type goes to ", OneLine(card.destination), ".\n"));
  if (card.redacted) text += Styled(fd, Style::kWarn, "Some of it is hidden, as in [SECRET].\n");
  if (card.preset) text += Text("Without an answer, it takes: ", OneLine(*card.preset), '\n');
  if (card.kind == "act") text += "It goes ahead unless you say no.\n";
  return text + Numbered(card.options);
}

void Interview(const agentbox::Inbox& inbox, const Card& card, const std::stop_token& stop) {
  // What was typed before the question was there is no answer to it.
  tcflush(STDIN_FILENO, TCIFLUSH);
  Note(DescribeCard(STDERR_FILENO, inbox, card));
  while (const std::optional<agentbox::CardAnswer> answer = ReadAnswer({inbox, card, stop})) {
    const absl::Status taken = inbox.Answer(card.id, *answer);
    if (!taken.ok()) Warn(Text(taken.message()));
    if (!absl::IsInvalidArgument(taken)) return;
  }
}

Interviewer::Interviewer(const agentbox::Inbox& inbox, std::function<bool(const Card&)> mine) {
  if (!IsTerminal(STDERR_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp()) return;
  thread_ = std::jthread([inbox, mine = std::move(mine)](const std::stop_token& stop) {
    std::set<uint64_t> seen;
    const auto ask_new = [&] {
      for (const Card& card : inbox.List().value_or(std::vector<Card>())) {
        if (card.waiting && !card.answered && mine(card) && seen.insert(card.id).second)
          Interview(inbox, card, stop);
      }
      return false;
    };
    inbox.Await(ask_new, stop).IgnoreError();
  });
}

}  // namespace abx

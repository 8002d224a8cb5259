// The person's side of cards.

#include <unistd.h>

#include <atomic>

#include "agentbox/text.h"
#include "cards.h"
#include "console.h"
#include "open.h"
#include "terminal.h"

namespace abx {
namespace {

using agentbox::Card;

Exit List(const Arguments& arguments, const agentbox::Inbox& inbox) {
  ABX_LET(const std::vector<Card> cards, inbox.List());
  std::vector<std::string> rows;
  for (const Card& card : cards) {
    rows.push_back(arguments.json()
                       ? card.ToJson()
                       : Text(Padded(Text(card.id), 5), Padded(card.kind, 10),
                              Padded(OneLine(card.asker, 40), 28), OneLine(card.title, 100), '\n'));
  }
  if (arguments.json()) return Print(JsonArray(rows));
  if (cards.empty()) Note("Nothing is waiting for you.\n");
  return Print(Joined(rows, ""));
}

// On a terminal, with no value given.
Exit Converse(const agentbox::Inbox& inbox, const std::vector<Card>& cards) {
  std::atomic<int> caught = 0;
  std::stop_source stop;
  Signals signals;
  signals.Start([&](int signal) {
    if (signal == SIGWINCH) return;
    caught = signal;
    stop.request_stop();
  });
  for (const Card& card : cards) {
    if (card.waiting && !card.answered && caught == 0) Interview(inbox, card, stop.get_token());
  }
  return caught == 0 ? kSuccess : 128 + caught;
}

Exit Answer(const Arguments& arguments, const agentbox::Inbox& inbox, const Card& card) {
  const std::vector<std::string> values = arguments.All("value");
  agentbox::CardAnswer answer{.comment = arguments.Get("comment"), .at_once = arguments.Has("now")};
  if (values.empty() && answer.comment.empty() && IsTerminal(STDIN_FILENO) && card.waiting)
    return Converse(inbox, {card});
  if (card.kind == "secret") {
    if (!values.empty()) return Fail(kUsage, "a secret is typed or piped in, never an argument");
    Note(Text("It goes to ", OneLine(card.destination), ".\n"));
    ABX_LET(answer.value, agentbox::ReadTextFile("/dev/stdin", size_t{64} << 10));
    answer.value.erase(answer.value.find_last_not_of("\r\n") + 1);
  } else if (card.kind != "form") {
    answer.value = Joined(values, " ");
  }
  for (const std::string& pair : card.kind == "form" ? values : std::vector<std::string>()) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) return Fail(kUsage, "a form takes KEY=VALUE");
    answer.values[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  ABX_TRY(inbox.Answer(card.id, answer));
  return kSuccess;
}

Exit UseInbox(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  const agentbox::Inbox inbox = runtime.inbox();
  const std::string action = arguments.Get("action", "list");
  if (action == "list") return List(arguments, inbox);
  if (action != "show" && action != "answer" && action != "undo" && action != "dismiss")
    return Fail(kUsage, "ACTION is list, show, answer, undo or dismiss");
  if (action == "answer" && !arguments.Has("card") && IsTerminal(STDIN_FILENO)) {
    ABX_LET(const std::vector<Card> cards, inbox.List());
    return Converse(inbox, cards);
  }
  const uint64_t id = NumberOption(arguments, "card", 0).value_or(0);
  if (id == 0) return Fail(kUsage, "give the card's number, which `abx inbox` shows");
  ABX_LET(const Card card, inbox.Get(id));
  if (action == "answer") return Answer(arguments, inbox, card);
  if (action == "show")
    return Print(arguments.json() ? card.ToJson() + '\n'
                                  : DescribeCard(STDOUT_FILENO, inbox, card));
  ABX_TRY(action == "undo" ? inbox.Undo(id) : inbox.Dismiss(id));
  return kSuccess;
}

}  // namespace

Verb InboxVerb() {
  return {.name = "inbox",
          .summary = "See and answer the cards with which agents ask you things",
          .example = "abx inbox answer 3 yes",
          .options = {{"action", "ACTION", "list (the default), show, answer, undo or dismiss"},
                      {"card", "CARD",
                       "Its number. On a terminal, answer without one goes through all."},
                      {"value", "VALUE",
                       "yes, no, an option, text, or KEY=VALUE for a form. A secret is read from "
                       "standard input.",
                       Option::Count::kMany},
                      {"--comment", "TEXT", "Words to go with the answer"},
                      {"--now", "", "Give up the three seconds in which an answer can be undone"},
                      kJson},
          .run = UseInbox};
}

}  // namespace abx

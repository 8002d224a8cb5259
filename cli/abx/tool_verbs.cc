// The agents' tools outside a box: as an MCP server, and as questions that a script asks.

#include <unistd.h>

#include <algorithm>
#include <array>

#include "agentbox/text.h"
#include "cards.h"
#include "console.h"
#include "open.h"
#include "terminal.h"

namespace abx {
namespace {

using agentbox::QuoteJson;
using Secrets = agentbox::ToolboxOptions::Secrets;

// A signal closes the toolbox, which withdraws its cards and deletes its secrets.
void CloseOnSignal(Signals& signals, const agentbox::Toolbox& toolbox, std::atomic<int>& caught) {
  signals.Start([toolbox, &caught](int signal) {
    if (signal == SIGWINCH) return;
    caught = signal;
    toolbox.Close();
  });
}

Exit Mcp(const Arguments& arguments) {
  // Standard input is the client's, so trust is never asked for here.
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  std::atomic<int> caught = 0;
  Signals signals;
  ABX_LET(const agentbox::Toolbox toolbox, runtime.OpenToolbox({.name = "abx mcp"}));
  if (arguments.Has("list")) return Print(toolbox.List() + '\n');
  CloseOnSignal(signals, toolbox, caught);
  const absl::Status served = toolbox.Serve(STDIN_FILENO, STDOUT_FILENO);
  toolbox.Close();
  if (caught == 0) ABX_TRY(served);
  return kSuccess;
}

struct Kind {
  std::string_view name;
  std::string_view tool;
  std::string_view content = {};  // The argument that --file fills.
  std::string_view result = {};   // What is printed.
  std::string_view success = {};  // What must be true.
};

constexpr std::array<Kind, 9> kKinds = {
    {{"notify", "notify_user"},
     {"question", "ask_user", "", "answer"},
     {"confirm", "confirm_action", "", "", "confirmed"},
     {"act", "act_unless_stopped"},
     {"form", "ask_user_form", "", "values"},
     {"review", "request_review", "diff", "comment", "approved"},
     {"secret", "request_secret", "", "path", "provided"},
     {"document", "show_document", "content"},
     {"artifact", "show_artifact", "html"}}};

// KEY, KEY? or KEY=A,B
std::string FieldOf(const std::string& text) {
  const size_t end = std::min(text.find_first_of("?="), text.size());
  std::vector<std::string> options;
  for (size_t at = end + 1; at < text.size();) {
    const std::string option = text.substr(at, text.find(',', at) - at);
    options.push_back(QuoteJson(option));
    at += option.size() + 1;
  }
  const char* type = options.empty() ? "bool" : "choice";
  return JsonObject({{"key", QuoteJson(text.substr(0, end))},
                     {"type", QuoteJson(end == text.size() ? "text" : type)},
                     {"options", JsonArray(options)}});
}

absl::StatusOr<std::string> ArgumentsFor(const Kind& kind, const Arguments& arguments) {
  std::vector<std::string> members;
  const auto add = [&members](std::string_view name, const std::string& json) {
    members.push_back(Text('"', name, "\":", json));
  };
  for (const char* name : {"title", "body", "level", "default"}) {
    if (arguments.Has(name)) add(name, QuoteJson(arguments.Get(name)));
  }
  for (const auto& [name, convert] :
       {std::pair<std::string, std::function<std::string(const std::string&)>>("option", QuoteJson),
        {"field", FieldOf}}) {
    std::vector<std::string> items = arguments.All(name);
    std::ranges::transform(items, items.begin(), convert);
    if (!items.empty()) add(name + 's', JsonArray(items));
  }
  if (arguments.Has("timeout")) {
    ABX_LET(const absl::Duration patience, agentbox::ParseDuration(arguments.Get("timeout")));
    add(kind.name == "act" ? "window_s" : "timeout_s",
        std::to_string(absl::ToDoubleSeconds(patience)));
  }
  if (!kind.content.empty()) {
    if (!arguments.Has("file")) return absl::InvalidArgumentError("--file is missing");
    const std::string file = arguments.Get("file");
    ABX_LET(const std::string text,
            agentbox::ReadTextFile(file == "-" ? "/dev/stdin" : file, size_t{1} << 20));
    add(kind.content, QuoteJson(text));
  }
  return Text('{', Joined(members, ","), '}');
}

Exit Conclude(const Kind& kind, const Arguments& arguments, const std::string& result) {
  const auto member = [&result](std::string_view name) {
    return agentbox::JsonMember(result, name);
  };
  const std::string value = member(kind.result);
  const bool yes = kind.success.empty()
                       ? member("vetoed") != "true" && (kind.result.empty() || !value.empty())
                       : member(kind.success) == "true";
  const int status = yes ? kSuccess : kNegative;
  if (yes && arguments.Has("stdout")) {
    ABX_LET(const std::string secret, agentbox::ReadTextFile(value, size_t{1} << 20));
    Warn("printing the secret; whatever reads this output has it");
    return Print(secret + '\n');
  }
  if (arguments.json()) return Print(result + '\n', status);
  if (!yes && !member("outcome").empty() && member("outcome") != "answered")
    Note(Text("There is no answer: ", member("outcome"), '\n'));
  if (!value.empty()) ABX_TRY(WriteForeign(STDOUT_FILENO, value + '\n'));
  return status;
}

Exit Raise(const Arguments& arguments) {
  const auto* const kind = std::ranges::find(kKinds, arguments.Get("kind"), &Kind::name);
  if (kind == kKinds.end()) return Fail(kUsage, "that is no kind of card; see `abx ask --help`");
  if (arguments.Has("stdout") && kind->name != "secret")
    return Fail(kUsage, "--stdout is for a secret");
  const absl::StatusOr<std::string> given = ArgumentsFor(*kind, arguments);
  if (!given.ok()) return Fail(kUsage, given.status());
  ABX_LET(const agentbox::Runtime runtime, OpenTrusted(arguments));
  std::atomic<int> caught = 0;
  Signals signals;
  const std::string name = Text("abx ask (process ", getpid(), ')');
  ABX_LET(
      const agentbox::Toolbox toolbox,
      runtime.OpenToolbox({name, arguments.Has("stdout") ? Secrets::kPrinted : Secrets::kKept}));
  CloseOnSignal(signals, toolbox, caught);
  absl::StatusOr<std::string> result;
  {
    const Interviewer person(runtime.inbox(),
                             [&name](const agentbox::Card& card) { return card.asker == name; });
    result = toolbox.Call(kind->tool, *given);
  }
  if (caught != 0) return 128 + caught;
  return result.ok() ? Conclude(*kind, arguments, *result) : result.status();
}

}  // namespace

std::vector<Verb> ToolVerbs() {
  using enum Option::Count;
  return {
      {.name = "mcp",
       .summary = "Serve the agents' tools over MCP on standard input and output",
       .example = "claude mcp add agentbox -- abx mcp",
       .options = {{"--list", "", "Print the tools and their schemas instead"}, kTrust},
       .run = Mcp},
      {.name = "ask",
       .summary = "Ask a person something from a script; exit 1 on a no, or on no answer",
       .example = R"(abx ask confirm "Deploy now?" && ./deploy.sh)",
       .options = {{"kind", "KIND",
                    "notify, question, confirm, act, form, review, secret, document or artifact",
                    kRequired},
                   {"title", "TITLE", "What the card says", kRequired},
                   {"--body", "MARKDOWN", "More about it"},
                   {"--level", "LEVEL", "For notify: info, success, warning or error"},
                   {"--option", "TEXT", "For a question: a possible answer; may be repeated",
                    kMany},
                   {"--default", "TEXT", "For a question: the answer if no one gives one"},
                   {"--field", "KEY[?|=A,B]",
                    "For a form: text, a yes or no, or a choice; may be repeated", kMany},
                   {"--file", "FILE",
                    "A review's diff, a document or an artifact; - is standard input"},
                   {"--timeout", "TIME", "Wait at most this long"},
                   {"--stdout", "",
                    "Print the secret, in place of the path of a file that you must delete"},
                   kJson,
                   kTrust},
       .run = Raise},
      InboxVerb()};
}

}  // namespace abx

#include <unistd.h>

#include "agentbox/text.h"
#include "cards.h"
#include "console.h"
#include "open.h"

namespace abx {
namespace {

using agentbox::Payment;

std::string Line(const Payment& payment) {
  return Text(Padded(payment.outcome, 9), Padded(Text(payment.sats, " sats"), 12),
              OneLine(payment.origin), "  ", payment.key, payment.reason.empty() ? "" : "  ",
              OneLine(payment.reason), '\n');
}

Exit Fetch(const Arguments& arguments, const agentbox::Runtime& runtime, const std::string& url) {
  agentbox::PayRequest request{
      .url = url,
      .method = arguments.Get("method", arguments.Has("data") ? "POST" : "GET"),
      .body = arguments.Get("data"),
      .key = arguments.Get("key")};
  for (const std::string& header : arguments.All("header")) {
    const size_t colon = header.find(':');
    if (colon == std::string::npos) return Fail(kUsage, "--header takes NAME: VALUE");
    request.headers[header.substr(0, colon)] =
        header.substr(std::min(header.find_first_not_of(' ', colon + 1), header.size()));
  }
  absl::StatusOr<agentbox::PayResponse> response;
  {
    const Interviewer person(runtime.inbox(),
                             [](const agentbox::Card& card) { return card.asker == "a payment"; });
    response = runtime.payments().Fetch(request);
  }
  ABX_TRY(response.status());
  const std::optional<Payment>& payment = response->payment;
  const int status = response->status / 100 == 2 ? kSuccess : kNegative;
  if (arguments.json()) {
    return Print(JsonObject({{"status", Text(response->status)},
                             {"body", agentbox::QuoteJson(response->body)},
                             {"payment", payment ? payment->ToJson() : "null"}}),
                 status);
  }
  if (payment) Note(Line(*payment));
  if (status != kSuccess) Note(Text("The server answered ", response->status, ".\n"));
  ABX_TRY(WriteForeign(STDOUT_FILENO, response->body));
  return status;
}

Exit Show(const Arguments& arguments, const absl::StatusOr<std::vector<Payment>>& payments) {
  ABX_TRY(payments.status());
  std::vector<std::string> rows;
  for (const Payment& payment : *payments)
    rows.push_back(arguments.json() ? payment.ToJson() : Line(payment));
  return Print(arguments.json() ? JsonArray(rows) : Joined(rows, ""));
}

Exit ShowLedger(const Arguments& arguments, const agentbox::Payments& payments) {
  ABX_LET(const auto balances, payments.Balances());
  std::vector<std::string> rows;
  for (const auto& [account, sats] : balances)
    rows.push_back(arguments.json() ? Text(agentbox::QuoteJson(account), ':', sats)
                                    : Text(Padded(Text(sats), 14), account, '\n'));
  return Print(arguments.json() ? Text('{', Joined(rows, ","), "}\n") : Joined(rows, ""));
}

Exit Pay(const Arguments& arguments) {
  const std::string action = arguments.Get("action");
  const std::vector<std::string> values = arguments.All("value");
  const auto is = [&](std::string_view name, size_t count) {
    return action == name && values.size() == count;
  };
  // A key that is empty by mistake would pay a second time.
  if (const absl::Status given = RefuseEmpty(arguments, {"key"}); !given.ok())
    return Fail(kUsage, given);
  ABX_LET(const agentbox::Runtime runtime, OpenTrusted(arguments));
  const agentbox::Payments payments = runtime.payments();
  if (is("fetch", 1)) return Fetch(arguments, runtime, values[0]);
  if (is("list", 0)) return Show(arguments, payments.List());
  if (is("reconcile", 0)) return Show(arguments, payments.Reconcile());
  if (is("ledger", 0)) return ShowLedger(arguments, payments);
  const uint64_t sats = is("credit", 2) ? NumberOption(arguments, "value", 0).value_or(0) : 0;
  if (sats == 0)
    return Fail(kUsage, "that is no action, or not what it takes; see `abx pay --help`");
  ABX_LET(const int64_t balance, payments.Credit(values[0], sats));
  return Print(arguments.json() ? JsonObject({{"balance_sats", Text(balance)}})
                                : Text("Their balance is now ", balance, " sats.\n"));
}

}  // namespace

Verb PayVerb() {
  using enum Option::Count;
  return {.name = "pay",
          .summary = "Pay for a request within your budget, or keep your buyers' ledger",
          .example = "abx pay fetch https://example.org/report --key report-1",
          .options = {{"action", "ACTION", "fetch URL, list, reconcile, ledger, or credit DID SATS",
                       kRequired},
                      {"value", "VALUE", "What the action takes", kMany},
                      {"--key", "NAME", "Names the purchase, so that it is never paid twice"},
                      {"-X,--method", "METHOD", "The request's method"},
                      {"-H,--header", "NAME: VALUE", "A header for it; may be repeated", kMany},
                      {"--data", "TEXT", "Its body"},
                      kJson,
                      kTrust},
          .run = Pay};
}

}  // namespace abx

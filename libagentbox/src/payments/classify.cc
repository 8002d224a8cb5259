
#include "agentbox/payments.h"
#include "base/encoding.h"
#include "base/json.h"
#include "payments/invoice.h"
#include "payments/ledger.h"
#include "payments/rails.h"

namespace agentbox {
namespace {

using Headers = std::map<std::string, std::string>;

std::string HeaderIn(const Headers& headers, std::string_view name) {
  for (const auto& [each, value] : headers) {
    if (Lower(each) == name) return value;
  }
  return "";
}

Json TextOrNull(const Json& value) { return OrNull(value.str()); }

std::optional<Challenge> AsLedger(const Headers& headers, const Json& body) {
  const Json::Array& accepts = body["accepts"].items();
  const auto entry = std::ranges::find(accepts, kLedgerScheme,
                                       [](const Json& each) { return each["scheme"].str(); });
  const bool listed = entry != accepts.end();
  const bool legacy =
      HeaderIn(headers, "x-pay-currency") == "sats" && body["deposit_endpoint"].is_string();
  if (!listed && !legacy) return std::nullopt;
  const Json cost = body["cost_sats"].number();
  const bool differ = listed && (*entry)["amount"] != cost;
  if (differ && legacy && cost.number() && (*entry)["amount"].number())
    return Challenge{.reason = "amount-mismatch"};
  const std::string_view deposit = body["deposit_endpoint"].str();
  const Json offer = Json::Object({{"scheme", kLedgerScheme},
                                   {"currency", "sats"},
                                   {"amount", cost},
                                   {"deposit_endpoint", OrNull(deposit)},
                                   {"info_endpoint", TextOrNull(body["info_endpoint"])}});
  Challenge challenge{Cat(kLedgerScheme), cost.count().value_or(0), offer.Canonical()};
  if (differ || challenge.sats == 0 || challenge.sats > kMaxSats) challenge.reason = "bad-amount";
  // A debit is signed, so it goes to the payee and to a plain path alone.
  if (!deposit.empty() &&
      (!deposit.starts_with('/') || deposit.starts_with("//") || !IsWord(deposit, "/._-")))
    challenge.reason = "bad-endpoint";
  if (!challenge.reason.empty()) challenge.sats = 0;
  return challenge;
}

std::optional<Challenge> AsX402(const Json& terms, double version) {
  const auto is_offer = [](const Json& entry) {
    return entry["scheme"].is_string() && entry["network"].is_string();
  };
  const Json::Array& accepts = terms["accepts"].items();
  const double named = terms["x402Version"].number().value_or(0.5);
  if (named != std::floor(named) || accepts.empty() || !std::ranges::all_of(accepts, is_offer))
    return std::nullopt;
  if (named != version) return Challenge{.scheme = "x402", .reason = "unsupported-version"};
  return Challenge{
      .scheme = "x402",
      .offer = Json::Object({{"x402Version", named}, {"accepts", accepts}}).Canonical()};
}

Challenge AsL402(std::string_view text) {
  const std::string scheme = Lower(text.substr(0, text.find(' ')));
  if (scheme != "l402" && scheme != "lsat") return {};
  text.remove_prefix(scheme.size());
  Headers parameters;
  bool repeated = false;
  for (size_t equals = 0; (equals = text.find('=')) != std::string_view::npos;) {
    const std::string_view before = text.substr(0, equals);
    const std::string name = Lower(before.substr(before.find_last_of(", \t") + 1));
    text.remove_prefix(equals + 1);
    const bool quoted = Consume(text, "\"");
    const std::string_view value = text.substr(0, text.find_first_of(quoted ? "\"" : ", \t"));
    text.remove_prefix(std::min(value.size() + 1, text.size()));
    repeated = !parameters.insert_or_assign(name, Cat(value)).second || repeated;
  }
  const std::string& written = parameters["invoice"];
  const absl::StatusOr<Invoice> invoice = Invoice::Parse(written);
  const std::string& token =
      parameters[parameters.contains("macaroon") || !invoice.ok() ? "macaroon" : "token"];
  const std::string start = Lower(written.substr(0, 4));
  if (token.empty() || (start != "lnbc" && start != "lntb")) return {.reason = "l402-malformed"};
  const uint64_t sats =
      invoice.ok() && !repeated && IsWord(token, "+/=_-") ? (invoice->millisats + 999) / 1000 : 0;
  return {"l402", sats > kMaxSats ? 0 : sats,
          Json::Object({{"macaroon", token}, {"invoice", written}}).Canonical()};
}

}  // namespace

Challenge Challenge::Classify(unsigned status, const Headers& headers, std::string_view body) {
  if (body.size() > kMaxChallengeBytes) return {.reason = "body-too-large"};
  if (status == 402) {
    const Json terms = Json::ParseOrNull(body, 32);
    const Json in_header =
        Json::ParseOrNull(FromBase64(HeaderIn(headers, "payment-required")).value_or(""), 32);
    for (const std::optional<Challenge>& found :
         {AsLedger(headers, terms), AsX402(in_header, 2), AsX402(terms, 1)}) {
      if (found) return *found;
    }
  }
  return status == 401 || status == 402 ? AsL402(HeaderIn(headers, "www-authenticate"))
                                        : Challenge();
}

std::string Challenge::ToJson() const {
  return Json::Object({{"scheme", scheme},
                       {"payable", sats > 0},
                       {"sats", sats},
                       {"offer", Json::ParseOrNull(offer)},
                       {"reason", OrNull(reason)}})
      .Canonical();
}

}  // namespace agentbox

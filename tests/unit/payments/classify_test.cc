#include "agentbox/payments.h"
#include "base/strings.h"
#include "payments/invoice.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("the classifier matches the ecosystem's, and pays none of its quirks") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("agentbox/pay402.json");
  REQUIRE(vectors["cases"].items().size() > 40);
  for (const Json& test : Cases(vectors["cases"])) {
    CAPTURE(test["name"].bytes());
    const Json& input = test["input"];
    const Json& expected = test["expected"];
    std::map<std::string, std::string> headers;
    for (const auto& [name, value] : input["headers"].members()) headers[name] = value.str();
    std::string body = input["body"].bytes();
    body.resize(input["pad_body_with_spaces_to_bytes"].count().value_or(body.size()), ' ');
    const Challenge found = Challenge::Classify(
        static_cast<unsigned>(input["status"].count().value_or(0)), headers, body);
    CHECK(found.scheme == expected["scheme"].str());
    CHECK(found.offer == expected["offer"].Canonical());
    CHECK((found.reason == expected["reason"].str() || found.reason.starts_with("bad-")));
    const bool sound = expected["payable"].is_true() && test["quirk"].is_null();
    CHECK(found.sats == (sound ? expected["offer"]["amount"].count().value_or(0) : 0));
  }
}

TEST_CASE("x402's second version is recognised in its header") {
  if (!HaveVectors()) return;
  const Json header = VectorJson("x402/v2-http.json")["headers"].items().at(0);
  const Challenge found =
      Challenge::Classify(402, {{"PAYMENT-REQUIRED", header["value"].bytes()}}, "{}");
  CHECK(std::tie(found.scheme, found.sats, found.reason) == std::tuple("x402", 0U, ""));
}

TEST_CASE("invoices match BOLT-11's vectors") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("bolt11/invoices.json");
  REQUIRE(vectors["valid"].items().size() == 16);
  for (const Json& test : Cases(vectors["invalid"]))
    CHECK_FALSE(Invoice::Parse(test["invoice"].str()).ok());
  for (const Json& test : Cases(vectors["valid"])) {
    CAPTURE(test["title"].bytes());
    const absl::StatusOr<Invoice> invoice = Invoice::Parse(test["invoice"].str());
    // The same revision's rules for readers refuse this one.
    if (Contains(test["title"].str(), "must be ignored")) {
      Fails(invoice, "wrong length");
      continue;
    }
    const Json& expected = test["decoded"];
    const auto number = [&expected](const char* name) {
      return expected[name].count().value_or(0);
    };
    CHECK(Ok(invoice).millisats == number("amount_msat"));
    CHECK(invoice->expires == number("timestamp") + number("expiry"));
    CHECK(invoice->payment_hash == expected["payment_hash"].str());
    CHECK(invoice->payee == expected["recovered_payee"].str());
    const std::string header =
        Cat(R"(L402 version="0", token="dA==", invoice=")", test["invoice"].str(), '"');
    CHECK(Challenge::Classify(402, {{"WWW-Authenticate", header}}, "").sats ==
          (number("amount_msat") + 999) / 1000);
  }
}

}  // namespace
}  // namespace agentbox

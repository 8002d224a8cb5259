#include "fuzz/targets.h"

#include "agentbox/receipt.h"
#include "agentbox/redactor.h"
#include "agentbox/text.h"
#include "agentbox/urn.h"
#include "base/encoding.h"
#include "journal/checkpoint.h"
#include "journal/envelope.h"
#include "journal/event.h"
#include "journal/merkle.h"
#include "net/dns.h"
#include "net/host.h"
#include "net/tls_hello.h"
#include "support/wire.h"

namespace agentbox {
namespace {

using namespace std::string_literals;

Identity FixedIdentity() { return *Identity::FromSecret(std::string(64, '1')); }

// A receipt of one sealed event.
std::string SampleReceipt() {
  std::string event;
  AppendEvent(event, {.data = "{}",
                      .kind = kSealKind,
                      .prev = std::string(64, '0'),
                      .stream = "s",
                      .ts = "2026-01-01T00:00:00.000Z"});
  const Json journal =
      Json::Object({{"stream", "s"},
                    {"checkpoint", *Checkpoint::Sign(FixedIdentity(), "s", 1, LeafHash(event))},
                    {"head", ToHex(AsBytes(LeafHash(event)))},
                    {"sealed", true},
                    {"disclosed", "all"}});
  const Json statement = Json::Object({{"_type", kStatementType},
                                       {"predicateType", kPredicateType},
                                       {"predicate", Json::Object({{"journal", journal}})}});
  return SealEnvelope(FixedIdentity(), statement)
      ->Set("events", Json::Array{*Json::Parse(event)})
      .Canonical();
}

bool UrnRoundTrips(std::string_view input) {
  const auto parsed = Urn::Parse(input);
  const auto minted = Urn::Mint({.kind = "skill", .name = std::string(input)});
  return (!parsed.ok() || parsed->ToString() == input) &&
         (input.empty() || Urn::Parse(minted->ToString()).ok());
}

bool Bech32RoundTrips(std::string_view input) {
  const std::optional<Bech32> parsed = Bech32::Parse(input);
  const std::optional<Bech32> again = Bech32::Parse(Bech32::FromBytes("a", input).ToString());
  return (!parsed || parsed->ToString() == Lower(input)) && again && again->Bytes() == input;
}

bool CanonicalFormIsFixed(std::string_view input) {
  const auto once = CanonicalJson(input);
  return (!once.ok() || CanonicalJson(*once).value_or("") == *once) &&
         Json::Parse(QuoteJson(input))->bytes() == input;
}

// Only the one event that was signed can come out of a receipt that verifies.
bool ReceiptCannotBeForged(std::string_view input) {
  const Verification result = *VerifyReceipt(input, {.signer = FixedIdentity().did()});
  const auto parsed = Json::Parse(input);
  return !result.ok() || !parsed.ok() ||
         (*parsed)["events"] == (*Json::Parse(SampleReceipt()))["events"];
}

bool CheckpointCannotBeForged(std::string_view input) {
  const auto opened = Checkpoint::Open(input);
  return !opened.ok() ||
         (opened->stream == "main" && opened->size == 7 && opened->root == LeafHash("x"));
}

bool DnsAnswerIsNoQuery(std::string_view input) {
  const std::optional<DnsQuery> query = DnsQuery::Parse(input);
  return !query ||
         (query->Answer(1).size() <= input.size() + 16 && !DnsQuery::Parse(query->NoSuchName()));
}

bool LaterBytesDoNotChangeServerName(std::string_view input) {
  const auto name = ReadServerName(input);
  return !name.ok() || !name->has_value() ||
         ReadServerName(Cat(input, "\x16more")).value_or(std::nullopt) == *name;
}

bool HostHasOneSpelling(std::string_view input) {
  Url::Parse(input).IgnoreError();
  const auto host = Hostname::Parse(input);
  const auto pattern = HostPattern::Parse(input);
  const bool stable =
      !pattern.ok() || HostPattern::Parse(pattern->ToString())->ToString() == pattern->ToString();
  return stable && (!host.ok() ||
                    (*Hostname::Parse(host->str()) == *host && !Endpoint::Parse(host->str(), 1)));
}

bool RedactionIgnoresSplits(std::string_view input) {
  static const auto& redactor = *new Redactor(*Redactor::Create({.secrets = {"opensesame"}}));
  const std::string whole = redactor.Redact(input);
  const size_t step = 1 + (input.size() % 7);
  RedactingStream stream(redactor);
  std::string pieces;
  for (size_t at = 0; at < input.size(); at += step) pieces += stream.Feed(input.substr(at, step));
  const auto json = redactor.RedactJson(input);
  return pieces + stream.Finish() == whole && !Contains(whole, "opensesame") &&
         (!json.ok() || Json::Parse(json->json()).ok());
}

}  // namespace

std::vector<FuzzTarget> FuzzTargets() {
  const std::string token = "ghp_" + ToHex(AsBytes(LeafHash("x"))).substr(0, 36);
  return {
      {"urn",
       UrnRoundTrips,
       {"urn:agentbox:skill:a.b",
        Cat("urn:agentbox:pod:", std::string(64, 'a'), ":sha256-12-0123456789ab")}},
      {"bech32", Bech32RoundTrips, {FixedIdentity().public_key().npub(), "A12UEL5L"}},
      {"json",
       CanonicalFormIsFixed,
       {R"({"b":[1e21,-0.5,1E-7,null,true],"a":"\u00e9\ud83d\ude00\n"})"}},
      {"receipt", ReceiptCannotBeForged, {SampleReceipt()}},
      {"checkpoint",
       CheckpointCannotBeForged,
       {*Checkpoint::Sign(FixedIdentity(), "main", 7, LeafHash("x"))}},
      {"dns", DnsAnswerIsNoQuery, {"id\1\0\0\1\0\0\0\0\0\0\1a\3org\0\0\1\0\1"s}},
      {"tls", LaterBytesDoNotChangeServerName, {ClientHello({"a.org"}), ClientHello({"a.org"}, 9)}},
      {"host", HostHasOneSpelling, {"*.Example.org.:443", "http://me:p%40@[::1]:80/a?b", "0x7f.1"}},
      {"redactor",
       RedactionIgnoresSplits,
       {Cat("a opensesame \x1b[31m", token,
            "\r\nDB_PASSWORD=\"two w0rds\" jo@example.org +44 20 7946 0958\n"),
        Cat("-----BEGIN PRIVATE KEY-----\n", ToBase64(token), "\ntoken: |\n  x\np\0a\0s\0s\0\n\0"s,
            "GB82 WEST 1234 5698 7654 32"),
        Cat(R"({"name":"api_key","value":")", token,
            R"(","card":4111111111111111,"u":"x://a:b1@c curl -u a:b"})")}},
  };
}

}  // namespace agentbox

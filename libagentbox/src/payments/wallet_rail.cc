// Nostr Wallet Connect (NIP-47).

#include "base/encoding.h"
#include "net/websocket_client.h"
#include "nostr/encryption.h"
#include "payments/rails.h"

namespace agentbox {
namespace {

constexpr uint16_t kRequestKind = 23194;
constexpr uint16_t kResponseKind = 23195;
constexpr uint64_t kAnswerSeconds = 60;

struct Wallet {
  static absl::StatusOr<Wallet> Parse(std::string_view uri) {
    uri = Trim(uri);
    const bool named = Consume(uri, "nostr+walletconnect:");
    Consume(uri, "//");
    std::map<std::string, std::string> query;
    for (const std::string_view pair : Fields(uri.substr(uri.find('?') + 1), '&'))
      query.emplace(pair.substr(0, pair.find('=')), PercentDecode(pair.substr(pair.find('=') + 1)));
    const absl::StatusOr<PublicKey> key = PublicKey::Parse(uri.substr(0, uri.find_first_of("/?")));
    const absl::StatusOr<Identity> client = Identity::FromSecret(query["secret"]);
    if (!named || !key.ok() || !client.ok() || query["relay"].empty())
      return Unready(
          "payments.consumer.wallet_from must name a secret that holds a nostr+walletconnect:// "
          "URI");
    return Wallet{key->hex(), *client, query["relay"]};
  }

  std::string key;
  Identity client;
  std::string relay;
};

// Sets `sent` once the wallet may have had the request.
absl::StatusOr<Json> Call(std::string_view uri, std::string_view method, const Json& params,
                          bool& sent) {
  ABX_LET(const Wallet wallet, Wallet::Parse(uri));
  ABX_LET(const Conversation conversation, Conversation::Between(wallet.client, wallet.key));
  const absl::Time deadline = absl::Now() + absl::Seconds(kAnswerSeconds);
  ABX_LET(WebSocketClient relay,
          WebSocketClient::Connect(wallet.relay, Deadline::After(absl::Seconds(10))));
  NostrDraft draft{.kind = kRequestKind,
                   .tags = {{"p", wallet.key},
                            {"encryption", "nip44_v2"},
                            {"expiration", Cat(NowSeconds() + kAnswerSeconds)}}};
  ABX_LET(draft.content,
          conversation.Encrypt(Json::Object({{"method", method}, {"params", params}}).Canonical()));
  ABX_LET(const NostrEvent request, NostrEvent::Sign(wallet.client, draft));
  const Json answers =
      Json::Object({{"kinds", Json::Array{kResponseKind}}, {"#e", Json::Array{request.id}}});
  ABX_TRY(relay.Say(Json(Json::Array{"REQ", "answer", answers}).Canonical()));
  while (absl::Now() < deadline) {
    ABX_LET(const std::optional<std::string> text, relay.Hear(deadline - absl::Now()));
    Json::Array words = Json::ParseOrNull(text.value_or(""), 8).items();
    words.resize(3);
    // The answer is ephemeral, so the request waits until the relay listens for it.
    if (words[0].str() == "EOSE" && !std::exchange(sent, true))
      ABX_TRY(relay.Say(Json(Json::Array{"EVENT", request.ToJson()}).Canonical()));
    if (words[0].str() == "CLOSED") return absl::UnavailableError("the wallet's relay refuses us");
    const absl::StatusOr<NostrEvent> answer = NostrEvent::From(words[2]);
    if (!answer.ok() || answer->pubkey != wallet.key || answer->Tag("e") != request.id ||
        !answer->Verify().ok())
      continue;
    ABX_LET(const std::string plain, conversation.Decrypt(answer->content));
    return Json::Parse(plain, 16);
  }
  return absl::UnavailableError("the wallet did not answer");
}

Settlement Proven(const Json& result, const Purchase& purchase) {
  const std::string preimage = FromHex(result["preimage"].str()).value_or("");
  if (preimage.size() != 32 || Sha256Hex(preimage) != purchase.payment_hash)
    return {"pending", "the wallet gave no preimage of the invoice's hash"};
  return {"paid", "", ToHex(preimage), (result["fees_paid"].count().value_or(0) + 999) / 1000};
}

}  // namespace

absl::Status CheckWallet(std::string_view wallet) { return Wallet::Parse(wallet).status(); }

Settlement PayInvoice(std::string_view wallet, const Purchase& purchase) {
  // Only these say that no money moved.
  constexpr std::array kRefusals = {"PAYMENT_FAILED",  "INSUFFICIENT_BALANCE",  "QUOTA_EXCEEDED",
                                    "RESTRICTED",      "UNAUTHORIZED",          "RATE_LIMITED",
                                    "NOT_IMPLEMENTED", "UNSUPPORTED_ENCRYPTION"};
  bool sent = false;
  const absl::StatusOr<Json> answer =
      Call(wallet, "pay_invoice", Json::Object({{"invoice", purchase.offer["invoice"]}}), sent);
  if (!answer.ok()) return {sent ? "pending" : "failed", Cat(answer.status().message())};
  const std::string_view code = (*answer)["error"]["code"].str();
  if (Has(kRefusals, code)) return {"failed", Cat("the wallet said ", code)};
  return Proven((*answer)["result"], purchase);
}

Settlement LookUpInvoice(std::string_view wallet, const Purchase& purchase) {
  bool sent = false;
  const absl::StatusOr<Json> answer =
      Call(wallet, "lookup_invoice", Json::Object({{"payment_hash", purchase.payment_hash}}), sent);
  if (!answer.ok()) return {"pending", Cat(answer.status().message())};
  const Json& result = (*answer)["result"];
  const bool unheard = (*answer)["error"]["code"].str() == "NOT_FOUND" &&
                       NowSeconds() > purchase.sent + kRequestLifeSeconds;
  if (unheard || result["state"].str() == "failed" || result["state"].str() == "expired")
    return {"failed", "the wallet says that it was not paid"};
  return Proven(result, purchase);
}

}  // namespace agentbox

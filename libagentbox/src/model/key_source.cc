#include "model/key_source.h"

#include <openssl/pem.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/json.h"
#include "base/subprocess.h"
#include "base/thread.h"
#include "net/http_client.h"

namespace agentbox {
namespace {

// The clouds' tools hand out a cached token until some four minutes before it expires.
constexpr absl::Duration kKeyLife = absl::Minutes(2);

std::string ToBase64Url(std::string_view bytes) {
  return ReplaceAll(ReplaceAll(ReplaceAll(ToBase64(bytes), "+", "-"), "/", "_"), "=", "");
}

// RFC 7523, signed with RS256.
absl::StatusOr<std::string> AssertionFor(const Json& account, const std::string& audience) {
  const int64_t now = absl::ToUnixSeconds(absl::Now());
  const Json head =
      Json::Object({{"alg", "RS256"}, {"typ", "JWT"}, {"kid", account["private_key_id"]}});
  const Json claims = Json::Object({{"iss", account["client_email"]},
                                    {"scope", "https://www.googleapis.com/auth/cloud-platform"},
                                    {"aud", audience},
                                    {"iat", now},
                                    {"exp", now + 3600}});
  const std::string text = Cat(ToBase64Url(head.Canonical()), '.', ToBase64Url(claims.Canonical()));
  const std::string_view pem = account["private_key"].str();
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                   BIO_free);
  // With no password given, OpenSSL would ask for one on the terminal.
  std::string password;
  const std::shared_ptr<EVP_PKEY> key(
      input ? PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, password.data()) : nullptr,
      EVP_PKEY_free);
  const std::shared_ptr<EVP_MD_CTX> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<uint8_t, 1024> signature{};
  size_t size = signature.size();
  if (!key || !signer ||
      EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(signer.get(), signature.data(), &size, AsUnsigned(text), text.size()) != 1)
    return Unready("the service account's private_key cannot be read; download its file again");
  return Cat(text, '.', ToBase64Url(AsBytes(signature).substr(0, size)));
}

absl::StatusOr<Json> AskGoogle(const Json& account, const Deadline& deadline) {
  const std::string address(account["token_uri"].is_string()
                                ? account["token_uri"].str()
                                : "https://oauth2.googleapis.com/token");
  std::string form;
  if (account["type"].str() == "service_account") {
    ABX_LET(const std::string assertion, AssertionFor(account, address));
    form =
        "grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer&assertion=" + assertion;
  } else {
    form = "grant_type=refresh_token";
    for (const char* name : {"client_id", "client_secret", "refresh_token"})
      Append(form, '&', name, '=', PercentEncode(account[name].str(), "._~-"));
  }
  ABX_LET(const Url url, Url::Parse(address));
  if (url.scheme != "https" && !IsLocalhost(url.authority.host))
    return Unready("the token_uri of Google's credentials must start with https://");
  ABX_LET(const HttpClient client, HttpClient::Create(url));
  HttpHead head{.method = "POST", .target = url.path};
  head.Set("Content-Type", "application/x-www-form-urlencoded");
  ABX_LET(HttpExchange exchange, client.Start(head, form, deadline));
  ABX_LET(const std::string body, exchange.ReadAll(size_t{1} << 20, deadline));
  Json answer = Json::ParseOrNull(body);
  if (answer["access_token"].is_string()) return answer;
  return Unready("Google gave no token (", exchange.head().status, ' ', answer["error"].str(),
                 "); run `gcloud auth application-default login`");
}

}  // namespace

absl::StatusOr<std::string> KeySource::Get(const StopToken& stop) {
  const bool google = route_.signing == BrokerRoute::Signing::kGoogle;
  if (route_.key_command.empty() && !google) return route_.key;
  const std::lock_guard lock(mutex_);
  if (absl::Now() < stale_at_) return key_;
  const Deadline deadline = Deadline::After(absl::Minutes(1), stop);
  absl::Duration life = kKeyLife;
  if (google) {
    const absl::StatusOr<Json> answer = AskGoogle(Json::ParseOrNull(route_.key), deadline);
    if (!answer.ok()) return Unready("cannot get a token: ", answer.status().message());
    key_ = (*answer)["access_token"].str();
    life = absl::Seconds((*answer)["expires_in"].number().value_or(0) / 2);
  } else {
    const absl::StatusOr<std::string> printed = Abandonable<std::string>(
        [argv = route_.key_command] { return RunTool(argv, VariablesStartingWith({""})); },
        deadline);
    if (!printed.ok() || Trim(*printed).empty()) {
      return Unready('`', Join(route_.key_command, " "), "` gave no key",
                     printed.ok() ? "" : Cat(": ", printed.status().message()));
    }
    key_ = Trim(*printed);
  }
  stale_at_ = absl::Now() + life;
  return key_;
}

}  // namespace agentbox

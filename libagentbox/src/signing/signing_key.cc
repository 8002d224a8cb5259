#include "signing/signing_key.h"

#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "agentbox/text.h"
#include "base/crypto.h"
#include "base/encoding.h"
#include "net/http_server.h"
#include "net/socket.h"
#include "signing/ssh_wire.h"

namespace agentbox {
namespace {

constexpr char kSignRequest = 13;
constexpr char kSignResponse = 14;
constexpr size_t kMaxAgentMessageBytes = size_t{256} << 10;
// It may ask a person first.
constexpr absl::Duration kAgentPatience = absl::Minutes(2);

// From SSH's two numbers.
std::string EcdsaInDer(std::string_view numbers) {
  SshReader reader(numbers);
  const auto next = [&reader] {
    const std::string_view bytes = reader.String();
    return BN_bin2bn(AsUnsigned(bytes), static_cast<int>(bytes.size()), nullptr);
  };
  const std::shared_ptr<ECDSA_SIG> signature(ECDSA_SIG_new(), ECDSA_SIG_free);
  BIGNUM* first = next();
  ECDSA_SIG_set0(signature.get(), first, next());
  std::string der(static_cast<size_t>(std::max(i2d_ECDSA_SIG(signature.get(), nullptr), 0)), '\0');
  auto* out = reinterpret_cast<uint8_t*>(der.data());
  i2d_ECDSA_SIG(signature.get(), &out);
  return der;
}

}  // namespace

absl::StatusOr<SigningKey> SigningKey::Load(const fs::path& file) {
  ABX_LET(std::string text, ReadTextFile(file, size_t{64} << 10));
  absl::StatusOr<SigningKey> key = Parse(text);
  Wipe(text);
  return key.ok() ? key : Invalid("cannot sign with ", file, ": ", key.status().message());
}

absl::StatusOr<SigningKey> SigningKey::Parse(std::string_view text) {
  if (!Contains(text, "PRIVATE KEY-----")) {
    const absl::StatusOr<VerifyingKey> key = VerifyingKey::Parse(text);
    if (key.ok() && !key->ssh_blob().empty()) return SigningKey(*key, nullptr);
    if (absl::IsUnimplemented(key.status())) return key.status();
    return Invalid("it is not a private key in PEM or OpenSSH's format, nor an SSH .pub file");
  }
  if (Contains(text, "BEGIN OPENSSH")) {
    std::string base64;
    for (const std::string_view line : Split(text, '\n')) {
      if (!Contains(line, "-----")) base64 += Trim(line);
    }
    std::string bytes = FromBase64(base64).value_or("");
    absl::StatusOr<SigningKey> key = FromOpenSsh(bytes);
    Wipe(base64);
    Wipe(bytes);
    return key;
  }
  if (Contains(text, "ENCRYPTED"))
    return Invalid("it is encrypted; add it to ssh-agent and give its public key, or decrypt it");
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(AsUnsigned(text), static_cast<int>(text.size())),
                                   BIO_free);
  OpenSslKey secret(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  if (!secret) return Invalid("the key is damaged; keep the line breaks of its file");
  ABX_LET(VerifyingKey key, VerifyingKey::Of(secret));
  return SigningKey(std::move(key), std::move(secret));
}

absl::StatusOr<SigningKey> SigningKey::FromOpenSsh(std::string_view bytes) {
  if (!Consume(bytes, {"openssh-key-v1\0", 15}))
    return Invalid("the key is damaged; keep the line breaks of its file");
  SshReader file(bytes);
  const bool encrypted = file.String() != "none";
  // How the passphrase is stretched, and the number of keys.
  file.String();
  file.String();
  file.Number();
  ABX_LET(VerifyingKey key, VerifyingKey::FromSshBlob(file.String()));
  if (encrypted) return SigningKey(std::move(key), nullptr);
  SshReader parts(file.String());
  parts.Take(8);
  const bool p256 = parts.String() == kSshP256;
  if (p256) parts.String();
  const std::string_view point = parts.String();
  const std::string_view number = parts.String();
  OpenSslKey secret =
      p256 ? P256Key(point, number)
           : OpenSslKey(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, AsUnsigned(number),
                                                     number.size() / 2),
                        EVP_PKEY_free);
  if (!secret) return Invalid("the key is cut short or damaged");
  return SigningKey(std::move(key), std::move(secret));
}

absl::StatusOr<std::string> SigningKey::Sign(std::string_view message) const {
  ABX_LET(std::string signature, secret_ ? SignHere(message) : SignInAgent(message));
  if (public_.Verifies(message, signature)) return signature;
  return Damaged("the signature that was made does not fit the key ", public_.id());
}

absl::StatusOr<std::string> SigningKey::SignHere(std::string_view message) const {
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const EVP_MD* digest = EVP_PKEY_is_a(secret_.get(), "EC") == 1 ? EVP_sha256() : nullptr;
  std::array<uint8_t, 72> signature{};
  size_t size = signature.size();
  if (EVP_DigestSignInit(context.get(), nullptr, digest, nullptr, secret_.get()) != 1 ||
      EVP_DigestSign(context.get(), signature.data(), &size, AsUnsigned(message), message.size()) !=
          1)
    return absl::InternalError("OpenSSL cannot sign with the key " + public_.id());
  return Cat(AsBytes(signature).substr(0, size));
}

absl::StatusOr<std::string> SigningKey::SignInAgent(std::string_view message) const {
  const std::string socket = GetEnv("SSH_AUTH_SOCK");
  if (socket.empty()) {
    return Unready(
        "the key ", public_.id(),
        " signs through ssh-agent, and SSH_AUTH_SOCK is not set; start one and `ssh-add` "
        "the key, or give a private key without a passphrase");
  }
  const std::string request =
      Cat(kSignRequest, SshString(public_.ssh_blob()), SshString(message), SshNumber(0));
  if (request.size() > kMaxAgentMessageBytes)
    return TooLarge(
        "the receipt's summary is past ssh-agent's limit of 256 KiB; give a private key");
  const absl::StatusOr<UniqueFd> link = ConnectBeneath(socket, SOCK_NONBLOCK);
  ABX_TRY(Explain("ssh-agent", link.status()));
  const Deadline deadline = Deadline::After(kAgentPatience);
  ABX_TRY(Explain("ssh-agent", Send(link->get(), SshString(request), deadline)));
  std::string reply;
  while (reply.size() < 4 + std::min(SshReader(reply).Number(), kMaxAgentMessageBytes))
    ABX_TRY(Explain("ssh-agent", Receive(link->get(), reply, deadline)));
  SshReader answer(SshReader(reply).String());
  if (answer.Take(1) != Cat(kSignResponse))
    return Refused("ssh-agent did not sign with ", public_.id(), "; `ssh-add` that key");
  SshReader signature(answer.String());
  return signature.String() == kSshP256 ? EcdsaInDer(signature.String()) : Cat(signature.String());
}

}  // namespace agentbox

#include "payments/invoice.h"

#include <secp256k1_recovery.h>

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

constexpr size_t kMaxInvoiceBytes = 8192;
constexpr size_t kTimeWords = 7;
constexpr size_t kSignatureWords = 104;
constexpr uint64_t kAllMillisats = uint64_t{21000000} * 100000000000;
// Fields' types are digits of bech32.
constexpr std::string_view kLetters = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";

absl::Status Bad(std::string_view why) { return Invalid("the invoice ", why); }

uint64_t Number(std::string_view words) {
  uint64_t number = 0;
  for (const char word : words) number = (number << 5) | static_cast<uint8_t>(word);
  return number;
}

// Spare bits are dropped, or with `pad` filled up to a byte.
std::string Bytes(std::string_view words, bool pad = false) {
  std::string groups(words);
  groups.resize((words.size() + 7) / 8 * 8, '\0');
  return Bech32{.groups = groups}.Bytes().value_or("").substr(
      0, ((words.size() * 5) + (pad ? 7 : 0)) / 8);
}

absl::Status ReadPrefix(std::string_view prefix, Invoice& invoice) {
  const size_t digits = std::min(prefix.find_first_of("0123456789"), prefix.size());
  if (!Has(std::array{"lnbc", "lntb", "lntbs", "lnbcrt"}, prefix.substr(0, digits)))
    return Bad("is not for Bitcoin");
  std::string_view amount = prefix.substr(digits);
  if (amount.empty()) return absl::OkStatus();
  const size_t unit = std::string_view("pnum").find(amount.back());
  if (unit != std::string_view::npos) amount.remove_suffix(1);
  if (unit == 0 && !amount.ends_with('0')) return Bad("asks for less than a millisatoshi");
  if (unit == 0) amount.remove_suffix(1);
  constexpr std::array<uint64_t, 5> kMillisats = {1, 100, 100000, 100000000, 100000000000};
  const uint64_t each = kMillisats[std::min<size_t>(unit, 4)];
  const uint64_t count = ParseUint(amount).value_or(0);
  if (count == 0 || count > kAllMillisats / each) return Bad("has no sound amount");
  invoice.millisats = count * each;
  return absl::OkStatus();
}

absl::StatusOr<std::map<char, std::string_view>> FieldsIn(std::string_view words) {
  std::map<char, std::string_view> fields;
  while (!words.empty()) {
    if (words.size() < 3 || words.size() - 3 < Number(words.substr(1, 2)))
      return Bad("is cut short");
    const char type = kLetters[static_cast<uint8_t>(words[0])];
    const std::string_view data = words.substr(3, Number(words.substr(1, 2)));
    words.remove_prefix(3 + data.size());
    const bool sized = Contains("phsn", {&type, 1});
    if ((sized && data.size() != (type == 'n' ? 53U : 52U)) || (type == 'x' && data.size() > 12))
      return Bad("has a field of the wrong length");
    // Two readers must not see two payments in it.
    if (!fields.emplace(type, data).second && (sized || type == 'x'))
      return Bad("has a field twice");
  }
  if (!fields.contains('p') || !fields.contains('s') ||
      fields.contains('d') == fields.contains('h'))
    return Bad("lacks a field that it must have");
  return fields;
}

// An even bit is a feature that the payer must have.
bool NeedsUnknownFeature(std::string_view words) {
  for (size_t bit = 0; bit < words.size() * 5; bit += 2) {
    const bool set =
        ((static_cast<uint8_t>(words[words.size() - 1 - (bit / 5)]) >> (bit % 5)) & 1) != 0;
    if (set && !Has(std::array<size_t, 5>{8, 14, 16, 24, 48}, bit)) return true;
  }
  return false;
}

// `named` is the payee's key, if the invoice has it.
absl::StatusOr<std::string> Signer(const Hash& digest, const std::string& signature,
                                   const std::string& named) {
  const secp256k1_context* context = secp256k1_context_static;
  secp256k1_ecdsa_recoverable_signature recoverable;
  secp256k1_ecdsa_signature plain;
  secp256k1_pubkey key;
  const int recovery = static_cast<uint8_t>(signature[64]);
  bool good = recovery <= 3 && secp256k1_ecdsa_recoverable_signature_parse_compact(
                                   context, &recoverable, AsUnsigned(signature), recovery) == 1;
  if (named.empty()) {
    good = good && secp256k1_ecdsa_recover(context, &key, &recoverable, digest.data()) == 1;
  } else {
    good = good &&
           secp256k1_ecdsa_recoverable_signature_convert(context, &plain, &recoverable) == 1 &&
           secp256k1_ec_pubkey_parse(context, &key, AsUnsigned(named), named.size()) == 1 &&
           secp256k1_ecdsa_verify(context, &plain, digest.data(), &key) == 1;
  }
  if (!good) return Bad("has a wrong signature");
  std::array<uint8_t, 33> bytes{};
  size_t size = bytes.size();
  secp256k1_ec_pubkey_serialize(context, bytes.data(), &size, &key, SECP256K1_EC_COMPRESSED);
  return ToHex(AsBytes(bytes));
}

}  // namespace

absl::StatusOr<Invoice> Invoice::Parse(std::string_view text) {
  const std::optional<Bech32> parsed =
      text.size() > kMaxInvoiceBytes ? std::nullopt : Bech32::Parse(text);
  if (!parsed || parsed->groups.size() < kTimeWords + kSignatureWords) return Bad("is not whole");
  Invoice invoice;
  ABX_TRY(ReadPrefix(parsed->prefix, invoice));
  const std::string_view words = parsed->groups;
  const std::string_view data = words.substr(0, words.size() - kSignatureWords);
  ABX_LET(auto fields, FieldsIn(data.substr(kTimeWords)));
  if (NeedsUnknownFeature(fields['9'])) return Bad("needs a feature that is not known");
  invoice.expires =
      Number(data.substr(0, kTimeWords)) + (fields.contains('x') ? Number(fields['x']) : 3600);
  invoice.payment_hash = ToHex(Bytes(fields['p']));
  ABX_LET(invoice.payee, Signer(Sha256::Of(parsed->prefix + Bytes(data, /*pad=*/true)),
                                Bytes(words.substr(data.size())), Bytes(fields['n'])));
  return invoice;
}

}  // namespace agentbox

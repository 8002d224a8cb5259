#include "net/local_authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/crypto.h"

namespace agentbox {
namespace {

struct Holder {
  std::shared_ptr<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::shared_ptr<X509> certificate{X509_new(), X509_free};
};

bool Certify(const Holder& holder, const std::string& name, const Holder& issuer,
             const std::vector<std::pair<int, std::string>>& extensions) {
  constexpr int64_t kDay = 86400;
  X509* made = holder.certificate.get();
  bool ok =
      holder.key && made != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(made), &holder == &issuer ? 1 : 2) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(made), -kDay) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(made), 90 * kDay) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC, AsUnsigned(name),
                                 static_cast<int>(name.size()), -1, 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer.certificate.get())) == 1 &&
      X509_set_pubkey(made, holder.key.get()) == 1;
  X509V3_CTX context{};
  if (ok) X509V3_set_ctx(&context, issuer.certificate.get(), made, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::shared_ptr<X509_EXTENSION> extension(
        ok ? X509V3_EXT_nconf_nid(nullptr, &context, kind, value.c_str()) : nullptr,
        X509_EXTENSION_free);
    ok = extension && X509_add_ext(made, extension.get(), -1) == 1;
  }
  return ok && X509_sign(made, issuer.key.get(), EVP_sha256()) > 0;
}

}  // namespace

absl::StatusOr<LocalAuthority> LocalAuthority::For(const Strings& hosts) {
  Strings names;
  for (const std::string& host : hosts)
    names.push_back((Endpoint::Parse(host, 0) ? "IP:" : "DNS:") + host);
  const Holder authority;
  const Holder server;
  const std::shared_ptr<BIO> text(BIO_new(BIO_s_mem()), BIO_free);
  if (!Certify(authority, "Agentbox authority for one box", authority,
               {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                {NID_key_usage, "critical,keyCertSign"},
                {NID_subject_key_identifier, "hash"}}) ||
      !Certify(server, "Agentbox gate", authority,
               {{NID_subject_alt_name, Join(names, ",")},
                {NID_ext_key_usage, "serverAuth"},
                {NID_authority_key_identifier, "keyid"}}) ||
      !text || PEM_write_bio_X509(text.get(), authority.certificate.get()) != 1)
    return Unready("cannot make a certificate for ", Join(hosts, ", "));
  LocalAuthority made{.certificate = std::string(BIO_ctrl_pending(text.get()), '\0')};
  BIO_read(text.get(), made.certificate.data(), static_cast<int>(made.certificate.size()));
  ABX_LET(made.server, ServerTlsContext(*server.certificate, *server.key));
  return made;
}

}  // namespace agentbox

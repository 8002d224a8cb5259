#include "model/aws_signature.h"

#include <openssl/hmac.h>

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

std::string Hmac(std::string_view key, std::string_view text) {
  Hash digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), AsUnsigned(text), text.size(),
       digest.data(), nullptr);
  return Cat(AsBytes(digest));
}

std::string CanonicalQuery(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> pairs;
  const auto plain = [](std::string_view text) {
    return PercentEncode(PercentDecode(text), "._~-");
  };
  for (const std::string_view pair : Fields(query, '&')) {
    const size_t equals = std::min(pair.find('='), pair.size());
    pairs.emplace_back(plain(pair.substr(0, equals)),
                       plain(pair.substr(std::min(equals + 1, pair.size()))));
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs) Append(text, text.empty() ? "" : "&", name, '=', value);
  return text;
}

}  // namespace

void SignForAws(HttpHead& request, std::string_view body, const Json& credentials,
                const AwsScope& scope) {
  // The service refuses any of these that is not signed, and the box does not get to choose them.
  std::erase_if(request.fields,
                [](const auto& field) { return Lower(field.first).starts_with("x-amz-"); });
  const std::string time = absl::FormatTime("%Y%m%dT%H%M%SZ", scope.time, absl::UTCTimeZone());
  std::map<std::string, std::string> headers = {{"host", scope.host}, {"x-amz-date", time}};
  if (const std::string_view token = credentials["SessionToken"].str(); !token.empty())
    headers["x-amz-security-token"] = token;
  std::string lines;
  Strings names;
  for (const auto& [name, value] : headers) {
    request.Set(name, value);
    Append(lines, name, ':', value, '\n');
    names.push_back(name);
  }
  const std::string_view target = request.target;
  const size_t mark = std::min(target.find('?'), target.size());
  // The path is escaped a second time, for every service but S3.
  const std::string canonical =
      Cat(request.method, '\n', PercentEncode(target.substr(0, mark), "/._~-"), '\n',
          CanonicalQuery(target.substr(std::min(mark + 1, target.size()))), '\n', lines, '\n',
          Join(names, ";"), '\n', Sha256Hex(body));
  const Strings parts = {time.substr(0, 8), scope.region, scope.service, "aws4_request"};
  std::string key = Cat("AWS4", credentials["SecretAccessKey"].str());
  for (const std::string& part : parts) key = Hmac(key, part);
  const std::string signature = Hmac(
      key, Cat("AWS4-HMAC-SHA256\n", time, '\n', Join(parts, "/"), '\n', Sha256Hex(canonical)));
  request.Set("Authorization", Cat("AWS4-HMAC-SHA256 Credential=", credentials["AccessKeyId"].str(),
                                   '/', Join(parts, "/"), ", SignedHeaders=", Join(names, ";"),
                                   ", Signature=", ToHex(signature)));
}

}  // namespace agentbox

#include "slots/service.h"

#include "agentbox/pods.h"
#include "agentbox/redactor.h"
#include "base/encoding.h"
#include "base/unicode.h"
#include "identity/nip98.h"

namespace agentbox {
namespace {

constexpr absl::Duration kAnswerTime = absl::Seconds(60);

std::string NextPage(const HttpHead& head) {
  for (const std::string_view field : head.Find("Link")) {
    for (const std::string_view link : Split(field, ',')) {
      const std::string_view target = link.substr(0, link.find('>'));
      if (Contains(ReplaceAll(link, "\"", ""), "rel=next") && Contains(target, "?"))
        return PercentEncode(target.substr(target.find('?')), "?&=%._~-+");
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<Service> Service::Create(std::string_view url, Access access) {
  ABX_LET(const Url parsed, Url::Parse(Trim(url)));
  ABX_LET(HttpClient client, HttpClient::Create(parsed));
  const std::string path = parsed.path.substr(0, parsed.path.find('#'));
  return Service(std::move(client), PercentEncode(path, "%/?&=:@!$'()*+,;._~-"), std::move(access));
}

std::string Service::TargetOf(std::string_view path) const {
  return base_.ends_with('/') && path.starts_with('/') ? Cat(base_, path.substr(1))
                                                       : Cat(base_, path);
}

absl::Status Service::Refusal(const Answer& answer) const {
  const unsigned status = answer.head.status;
  const Json body = Json::ParseOrNull(answer.body);
  // A server may quote the token back.
  const Redactor redactor = Redactor::Create({.secrets = {access_.token}}).value_or(Redactor());
  const std::string why =
      redactor.Redact(Cat(body["message"].str(), body["error"]["message"].str()));
  std::string message =
      Cat(client_.origin(), " answered ", status, why.empty() ? "" : ": ", TruncateUtf8(why, 300));
  if (status == 404 || status == 410) return absl::NotFoundError(message);
  if (status == 409 || status == 412) return absl::AbortedError(message);
  if (status == 401 || status == 403) return Refused(message, "; check the token or key for it");
  if (status == 413) return TooLarge(message);
  if (status >= 500 || status == 429 || status == 408)
    return absl::UnavailableError(message + "; try again");
  return Invalid(message,
                 status / 100 == 3 ? "; redirects are not followed, so correct the URL" : "");
}

absl::StatusOr<Service::Answer> Service::Send(HttpHead request, std::string_view body) const {
  if (access_.signer) {
    ABX_LET(const std::string proof,
            SignRequest(*access_.signer, UrlOf(request.target), request.method, body));
    request.Set("Authorization", proof);
  } else if (!access_.token.empty()) {
    request.Set("Authorization", "Bearer " + access_.token);
  }
  request.target = TargetOf(request.target);
  const Deadline deadline = Deadline::After(kAnswerTime, stop_);
  absl::StatusOr<HttpExchange> exchange = client_.Start(std::move(request), body, deadline);
  absl::StatusOr<std::string> content =
      exchange.ok() ? exchange->ReadAll(Pods::kMaxBodyBytes, deadline) : exchange.status();
  if (absl::IsOutOfRange(content.status())) return Explain(client_.origin(), content.status());
  if (!content.ok()) {
    return absl::UnavailableError(Cat("cannot reach ", client_.origin(), ": ",
                                      content.status().message(), "; check it, and try again"));
  }
  Answer answer{exchange->head(), *std::move(content)};
  if (answer.head.status / 100 != 2) return Refusal(answer);
  return answer;
}

absl::StatusOr<Json> Service::Call(std::string_view path, const Json& body) const {
  HttpHead request{.method = body.is_null() ? "GET" : "POST", .target = Cat(path)};
  request.Set("Accept", "application/json");
  if (!body.is_null()) request.Set("Content-Type", "application/json");
  ABX_LET(const Answer answer, Send(request, body.is_null() ? "" : body.Canonical()));
  return Json::ParseOrNull(answer.body);
}

absl::Status Service::EachPage(const HttpHead& request, std::string query,
                               const std::function<absl::Status(const Json&)>& take) const {
  for (int pages = 0; pages == 0 || !query.empty(); ++pages) {
    if (pages == 1000) return TooLarge("the list is over the limit of 1,000 pages");
    HttpHead page = request;
    page.target += query;
    ABX_LET(const Answer answer, Send(std::move(page)));
    ABX_TRY(take(Json::ParseOrNull(answer.body)));
    query = NextPage(answer.head);
  }
  return absl::OkStatus();
}

}  // namespace agentbox

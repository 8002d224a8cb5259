#include "net/http.h"

#include <limits>

#include <boost/beast/http/parser.hpp>

#include "base/error.h"

namespace agentbox {
namespace {

namespace http = boost::beast::http;

// Beast's body concept, for a body that is handed on or only measured.
// NOLINTBEGIN(readability-identifier-naming)
struct Body {
  using value_type = std::string*;
  struct reader {
    template <typename Header>
    reader(Header& /*header*/, value_type& body) : out(body) {}
    static void init(const boost::optional<uint64_t>& /*size*/, boost::beast::error_code& error) {
      error = {};
    }
    template <typename Buffers>
    size_t put(const Buffers& buffer, boost::beast::error_code& error) {
      error = {};
      if (out != nullptr) out->append(static_cast<const char*>(buffer.data()), buffer.size());
      return buffer.size();
    }
    static void finish(boost::beast::error_code& error) { error = {}; }

    value_type& out;
  };
};
// NOLINTEND(readability-identifier-naming)

template <bool kIsRequest>
absl::StatusOr<HttpHead> ReadHead(http::parser<kIsRequest, Body>& parser, std::string_view text) {
  parser.header_limit(kMaxHttpHeadBytes);
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  boost::beast::error_code error;
  try {
    parser.put(boost::asio::buffer(text.data(), text.size()), error);
  } catch (const std::length_error&) {
    error = http::error::header_limit;
  }
  if (error || !parser.is_header_done()) return Invalid("malformed HTTP: ", error.message());
  const auto& message = parser.get();
  HttpHead head;
  head.version = message.version();
  if constexpr (kIsRequest) {
    head.method = Cat(message.method_string());
    head.target = Cat(message.target());
  } else {
    head.status = message.result_int();
    head.reason = Cat(message.reason());
  }
  for (const auto& field : message)
    head.fields.emplace_back(Cat(field.name_string()), Cat(field.value()));
  return head;
}

template <bool kIsRequest>
absl::Status ReadBody(http::parser<kIsRequest, Body>& parser, std::string& input,
                      std::string* coded, std::string* decoded) {
  parser.get().body() = decoded;
  size_t taken = 0;
  while (taken < input.size() && !parser.is_done()) {
    boost::beast::error_code error;
    try {
      taken += parser.put(boost::asio::buffer(input.data() + taken, input.size() - taken), error);
    } catch (const std::length_error&) {
      error = http::error::header_limit;
    }
    if (error == http::error::need_more && input.size() - taken < kMaxHttpHeadBytes) break;
    if (error) return Invalid("malformed HTTP body: ", error.message());
  }
  if (coded != nullptr) coded->append(input, 0, taken);
  input.erase(0, taken);
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string_view> HttpHead::Find(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [field, value] : fields) {
    if (field.size() == name.size() && Lower(field) == Lower(name)) values.emplace_back(value);
  }
  return values;
}

std::string HttpHead::Get(std::string_view name) const {
  const std::vector<std::string_view> values = Find(name);
  return values.empty() ? "" : Cat(values[0]);
}

void HttpHead::Remove(std::string_view name) {
  std::erase_if(fields, [name](const auto& field) { return Lower(field.first) == Lower(name); });
}

void HttpHead::Set(std::string_view name, std::string_view value) {
  Remove(name);
  fields.emplace_back(name, value);
}

std::string HttpHead::ToString() const {
  const std::string protocol = Cat("HTTP/", version / 10, '.', version % 10);
  std::string text = method.empty() ? Cat(protocol, ' ', status, ' ', reason, "\r\n")
                                    : Cat(method, ' ', target, ' ', protocol, "\r\n");
  for (const auto& [name, value] : fields) Append(text, name, ": ", value, "\r\n");
  return text + "\r\n";
}

absl::StatusOr<std::optional<size_t>> MeasureHttpHead(std::string_view bytes) {
  const size_t end = bytes.substr(0, kMaxHttpHeadBytes).find("\r\n\r\n");
  if (end != std::string_view::npos) return std::optional(end + 4);
  if (bytes.size() < kMaxHttpHeadBytes) return std::optional<size_t>();
  return TooLarge("the HTTP headers are larger than the limit of 64 KiB");
}

absl::StatusOr<HttpHead> ParseHttpResponse(std::string_view head) {
  http::parser<false, Body> parser;
  return ReadHead(parser, head);
}

std::string_view ReasonFor(unsigned status) {
  const auto reason = http::obsolete_reason(http::int_to_status(status));
  return {reason.data(), reason.size()};
}

struct HttpRequest::Parser {
  http::parser<true, Body> beast;
};

HttpRequest::HttpRequest() : parser_(std::make_unique<Parser>()) {}
HttpRequest::HttpRequest(HttpRequest&& other) noexcept = default;
HttpRequest& HttpRequest::operator=(HttpRequest&& other) noexcept = default;
HttpRequest::~HttpRequest() = default;

absl::StatusOr<HttpRequest> HttpRequest::Parse(std::string_view head) {
  HttpRequest request;
  ABX_ASSIGN_OR_RETURN(request.head_, ReadHead(request.parser_->beast, head));
  const std::vector<std::string_view> codings = request.head_.Find("Transfer-Encoding");
  const bool odd_coding =
      !codings.empty() && (Lower(codings[0]) != "chunked" || request.head_.version < 11);
  if (odd_coding || codings.size() + request.head_.Find("Content-Length").size() > 1 ||
      request.head_.Find("Host").size() > 1) {
    return Invalid("ambiguous HTTP: give one Host, and one Content-Length or chunked coding");
  }
  return request;
}

absl::Status HttpRequest::TakeBody(std::string& input, std::string& output) {
  return ReadBody(parser_->beast, input, &output, nullptr);
}

absl::Status HttpRequest::DecodeBody(std::string& input, std::string& output) {
  return ReadBody(parser_->beast, input, nullptr, &output);
}

bool HttpRequest::complete() const { return parser_->beast.is_done(); }

struct HttpResponse::Parser {
  http::parser<false, Body> beast;
};

HttpResponse::HttpResponse() : parser_(std::make_unique<Parser>()) {}
HttpResponse::HttpResponse(HttpResponse&& other) noexcept = default;
HttpResponse& HttpResponse::operator=(HttpResponse&& other) noexcept = default;
HttpResponse::~HttpResponse() = default;

absl::StatusOr<HttpResponse> HttpResponse::Parse(std::string_view head, std::string_view method) {
  HttpResponse response;
  response.parser_->beast.skip(method == "HEAD");
  ABX_ASSIGN_OR_RETURN(response.head_, ReadHead(response.parser_->beast, head));
  return response;
}

absl::Status HttpResponse::DecodeBody(std::string& input, std::string& output) {
  return ReadBody(parser_->beast, input, nullptr, &output);
}

bool HttpResponse::EndsAtClose() {
  boost::beast::error_code error;
  parser_->beast.put_eof(error);
  return !error;
}

bool HttpResponse::complete() const { return parser_->beast.is_done(); }

}  // namespace agentbox

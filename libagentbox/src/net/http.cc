#include "net/http.h"

#include <limits>

#include <boost/beast/http/parser.hpp>

#include "base/error.h"

namespace agentbox {
namespace {

namespace http = boost::beast::http;

// Beast's body concept, for a body that is only measured.
// NOLINTBEGIN(readability-identifier-naming)
struct NoBody {
  struct value_type {};
  struct reader {
    template <typename Header>
    reader(Header& /*header*/, value_type& /*body*/) {}
    static void init(const boost::optional<uint64_t>& /*size*/, boost::beast::error_code& error) {
      error = {};
    }
    template <typename Buffers>
    static size_t put(const Buffers& buffers, boost::beast::error_code& error) {
      error = {};
      return boost::asio::buffer_size(buffers);
    }
    static void finish(boost::beast::error_code& error) { error = {}; }
  };
};
// NOLINTEND(readability-identifier-naming)

template <bool kIsRequest>
absl::StatusOr<HttpHead> ReadHead(http::parser<kIsRequest, NoBody>& parser, std::string_view text) {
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

}  // namespace

std::vector<std::string_view> HttpHead::Find(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [field, value] : fields) {
    if (Lower(field) == Lower(name)) values.emplace_back(value);
  }
  return values;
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
  http::parser<false, NoBody> parser;
  return ReadHead(parser, head);
}

struct HttpRequest::Parser {
  http::parser<true, NoBody> beast;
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
  size_t taken = 0;
  while (taken < input.size() && !complete()) {
    boost::beast::error_code error;
    try {
      taken += parser_->beast.put(boost::asio::buffer(input.data() + taken, input.size() - taken),
                                  error);
    } catch (const std::length_error&) {
      error = http::error::header_limit;
    }
    if (error == http::error::need_more && input.size() - taken < kMaxHttpHeadBytes) break;
    if (error) return Invalid("malformed HTTP body: ", error.message());
  }
  output.append(input, 0, taken);
  input.erase(0, taken);
  return absl::OkStatus();
}

bool HttpRequest::complete() const { return parser_->beast.is_done(); }

}  // namespace agentbox

#include "net/http.h"

#include <limits>

#include <boost/beast/http/parser.hpp>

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

// Returns how much of `bytes` it took. Beast throws for a field that is too long.
template <typename Parser>
size_t Put(Parser& parser, std::string_view bytes, boost::beast::error_code& error) {
  try {
    return parser.put(boost::asio::buffer(bytes.data(), bytes.size()), error);
  } catch (const std::length_error&) {
    error = http::error::header_limit;
    return 0;
  }
}

bool IsAmbiguous(const HttpHead& request) {
  const std::vector<std::string_view> codings = request.Find("Transfer-Encoding");
  const bool odd_coding =
      !codings.empty() && (Lower(codings[0]) != "chunked" || request.version < 11);
  return odd_coding || codings.size() + request.Find("Content-Length").size() > 1 ||
         request.Find("Host").size() > 1;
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
  ABX_LET(HttpResponse response, HttpResponse::Parse(head));
  return std::move(response.head());
}

std::string_view ReasonFor(unsigned status) {
  const auto reason = http::obsolete_reason(http::int_to_status(status));
  return {reason.data(), reason.size()};
}

template <bool kIsRequest>
struct HttpMessage<kIsRequest>::Parser : http::parser<kIsRequest, Body> {};

template <bool kIsRequest>
auto HttpMessage<kIsRequest>::Parse(std::string_view head, std::string_view method)
    -> absl::StatusOr<HttpMessage> {
  HttpMessage message;
  message.parser_ = {new Parser, [](Parser* parser) { delete parser; }};
  Parser& parser = *message.parser_;
  parser.skip(method == "HEAD");
  parser.header_limit(kMaxHttpHeadBytes);
  parser.body_limit(std::numeric_limits<uint64_t>::max());
  boost::beast::error_code error;
  Put(parser, head, error);
  if (error || !parser.is_header_done()) return Invalid("malformed HTTP: ", error.message());

  const auto& parsed = parser.get();
  message.head_.version = parsed.version();
  for (const auto& field : parsed)
    message.head_.fields.emplace_back(Cat(field.name_string()), Cat(field.value()));
  if constexpr (kIsRequest) {
    message.head_.method = Cat(parsed.method_string());
    message.head_.target = Cat(parsed.target());
    if (IsAmbiguous(message.head_))
      return Invalid("ambiguous HTTP: give one Host, and one Content-Length or chunked coding");
  } else {
    message.head_.status = parsed.result_int();
    message.head_.reason = Cat(parsed.reason());
  }
  return message;
}

template <bool kIsRequest>
absl::Status HttpMessage<kIsRequest>::Read(std::string& input, std::string* coded,
                                           std::string* decoded) {
  parser_->get().body() = decoded;
  size_t taken = 0;
  while (taken < input.size() && !parser_->is_done()) {
    boost::beast::error_code error;
    taken += Put(*parser_, std::string_view(input).substr(taken), error);
    if (error == http::error::need_more && input.size() - taken < kMaxHttpHeadBytes) break;
    if (error) return Invalid("malformed HTTP body: ", error.message());
  }
  if (coded != nullptr) coded->append(input, 0, taken);
  input.erase(0, taken);
  return absl::OkStatus();
}

template <bool kIsRequest>
bool HttpMessage<kIsRequest>::EndsAtClose() {
  boost::beast::error_code error;
  parser_->put_eof(error);
  return !error;
}

template <bool kIsRequest>
bool HttpMessage<kIsRequest>::complete() const {
  return parser_->is_done();
}

template class HttpMessage<true>;
template class HttpMessage<false>;

}  // namespace agentbox

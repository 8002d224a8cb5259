#include <map>

#include "net/dns.h"
#include "net/http.h"
#include "net/tls_hello.h"
#include "net/upstream_proxy.h"
#include "support/fixtures.h"
#include "support/wire.h"

namespace agentbox {
namespace {

using namespace std::string_literals;

TEST_CASE("a host name is never an address, and has one spelling") {
  CHECK(Ok(Hostname::Parse("API.Example.org.")).str() == "api.example.org");
  for (const char* text :
       {"127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1.", "::1", "a.0x1"}) {
    Fails(Hostname::Parse(text), "is an address");
  }
  for (const std::string& text : {""s, "a..b"s, "a b"s, "a\0.b"s, "é.org"s, "a%2eb"s, "a@b"s,
                                  "-a.org"s, std::string(64, 'a')}) {
    Fails(Hostname::Parse(text), "not a host name");
  }
}

TEST_CASE("patterns match whole labels") {
  const auto matches = [](const char* pattern) {
    std::string row;
    for (const char* host : {"a.org", "x.a.org", "y.x.a.org", "xa.org", "a.org.evil.com"}) {
      row += Ok(HostPattern::Parse(pattern)).MatchesName(Ok(Hostname::Parse(host))) ? 'y' : '-';
    }
    return row;
  };
  CHECK(matches("A.org") == "y----");
  CHECK(matches("*.a.org") == "-yy--");
  CHECK(matches(".a.org:22") == "yyy--");
  for (const char* text : {"*", "*a.org", "a.*.org", "a.org:0", "a.org:65536", "a.org/x", "."})
    CHECK_FALSE(HostPattern::Parse(text).ok());
}

TEST_CASE("addresses are classed by where they lead, also inside IPv6") {
  using enum Endpoint::Reach;
  const std::map<Endpoint::Reach, std::vector<const char*>> cases = {
      {kPublic,
       {"203.0.113.9", "172.32.0.1", "100.128.0.1", "2001:db8::1", "64:ff9b::203.0.113.9"}},
      {kPrivate,
       {"10.0.0.1", "172.31.255.255", "192.168.0.1", "100.64.0.1", "fd12::1", "::ffff:10.0.0.1",
        "2002:a00:1::"}},
      {kLoopback, {"127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1", "64:ff9b::127.0.0.1"}},
      {kSpecial,
       {"169.254.1.1", "224.0.0.1", "255.255.255.255", "fe80::1", "ff02::1", "2001::1",
        "::ffff:169.254.1.1"}}};
  for (const auto& [reach, addresses] : cases) {
    for (const char* address : addresses) {
      CAPTURE(address);
      CHECK(At(address).reach() == reach);
    }
  }
}

TEST_CASE("a TLS server name is read however the hello is cut into records") {
  for (const size_t record : {1U, 5U, 1000U}) {
    const std::string hello = ClientHello({"a.org"}, record);
    for (size_t size = 0; size < hello.size(); ++size)
      REQUIRE_FALSE(Ok(ReadServerName(hello.substr(0, size))).has_value());
    CHECK(Ok(ReadServerName(hello)) == "a.org");
  }
  Fails(ReadServerName(ClientHello({})), "names no server");
  Fails(ReadServerName(ClientHello({"a.org", "b.org"})), "malformed");
  Fails(ReadServerName("GET / HTTP/1.1"), "malformed");
}

TEST_CASE("DNS answers address queries and nothing that is not a query") {
  const std::string question = "\1a\3org\0\0\1\0\1"s;
  const std::string packet = "id\1\0\0\1\0\0\0\0\0\1"s + question + "extra";
  const std::optional<DnsQuery> query = DnsQuery::Parse(packet);
  if (!query) FAIL("not parsed");
  if (query) {
    CHECK(query->name() == "a.org");
    CHECK(query->Answer(0x7f400001) ==
          "id\x85\x80\0\1\0\1\0\0\0\0"s + question + "\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\x40\0\1"s);
    CHECK(query->NoSuchName() == "id\x85\x83\0\1\0\0\0\0\0\0"s + question);
    CHECK_FALSE(DnsQuery::Parse(query->NoSuchName()).has_value());
  }
  for (size_t size = 0; size < 12 + question.size(); ++size)
    CHECK_FALSE(DnsQuery::Parse(packet.substr(0, size)).has_value());
}

TEST_CASE("a request's body ends where its framing says, and unclear framing is refused") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", ""},
      {"Content-Length: 3\r\n", "abc"},
      {"Transfer-Encoding: chunked\r\n", "3\r\nabc\r\n0\r\n\r\n"}};
  for (const auto& [field, body] : cases) {
    HttpRequest request =
        Ok(HttpRequest::Parse(Cat("POST / HTTP/1.1\r\nHost: a\r\n", field, "\r\n")));
    std::string input;
    std::string output;
    for (const char c : body + "NEXT") Ok(request.TakeBody(input += c, output));
    CHECK((request.complete() && output == body && input == "NEXT"));
  }
  for (const char* fields :
       {"Content-Length: 1\r\nTransfer-Encoding: chunked", "Content-Length: 1\r\nContent-Length: 2",
        "Transfer-Encoding: gzip", "Host: b", "Content-Length: -1", "Bad Name: 1"}) {
    CAPTURE(fields);
    CHECK_FALSE(HttpRequest::Parse(Cat("POST / HTTP/1.1\r\nHost: a\r\n", fields, "\r\n\r\n")).ok());
  }
  Fails(MeasureHttpHead(std::string(70000, 'a')), "64 KiB");
}

TEST_CASE("the host's proxy settings are honoured or refused, never ignored") {
  std::map<std::string, std::string> env = {{"HTTPS_PROXY", "me:p%40ss@proxy.corp:3128"},
                                            {"no_proxy", "10.0.0.0/8, .corp,a.org:8443"}};
  const auto read = [&env] {
    return ProxySettings::Read([&env](const std::string& name) { return env[name]; });
  };
  const ProxySettings settings = Ok(read());
  const auto route = [&settings](const char* host, uint16_t port) {
    const UpstreamProxy* proxy =
        settings.For(Ok(Hostname::Parse(host)), port, /*plain_http=*/false);
    return proxy == nullptr ? "direct"
                            : Cat(proxy->host, ':', proxy->port, ' ', proxy->authorization);
  };
  CHECK(route("a.org", 443) == "proxy.corp:3128 Basic bWU6cEBzcw==");
  CHECK(route("a.org", 8443) == "direct");
  CHECK(route("git.corp", 443) == "direct");
  env["HTTPS_PROXY"] = "socks5://proxy.corp";
  Fails(read(), "http:// proxy");
}

}  // namespace
}  // namespace agentbox

#include "egress/authorizer.h"

#include <sys/socket.h>

#include "support/fixtures.h"
#include "support/wire.h"

namespace agentbox {
namespace {

// An authorizer whose resolver and dialler only take notes, so nothing is sent anywhere.
struct Rig {
  explicit Rig(const EgressPolicy& policy, const std::string& proxy = "")
      : authorizer(Ok(EgressRules::Compile(policy)), FakeNetwork(proxy), Notes(), {}) {}

  Network FakeNetwork(const std::string& proxy) {
    Network network;
    network.resolve = [this](const std::string& host, uint16_t port, const Deadline&) {
      log.push_back("resolve " + host);
      std::vector<Endpoint> endpoints;
      for (const std::string& address : addresses) endpoints.push_back(At(address, port));
      return endpoints;
    };
    network.connect = [this](const Endpoint& to, const Deadline&) -> absl::StatusOr<UniqueFd> {
      log.push_back("dial " + to.ToString());
      return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    };
    network.own_addresses = [] { return std::vector{At("198.51.100.7")}; };
    network.proxies = Ok(ProxySettings::Read(
        [&proxy](const std::string& name) { return name == "HTTPS_PROXY" ? proxy : ""; }));
    return network;
  }

  GateObserver Notes() {
    return {.on_decision = [this](const EgressDecision& decision) {
      log.push_back(decision.allowed ? "allow" : "deny " + decision.reason);
      return journal;
    }};
  }

  std::string Try(const std::string& host, uint16_t port = 443) {
    log.clear();
    authorizer.Open({.host = host, .port = port, .via = "proxy"}).IgnoreError();
    return Join(log, ", ");
  }

  std::vector<std::string> addresses = {"203.0.113.9"};
  std::vector<std::string> log;
  absl::Status journal;

  EgressAuthorizer authorizer;
};

TEST_CASE("a name is matched, resolved once, reported, and only then dialled") {
  Rig rig({.allow = {"a.org", "git.a.org:22"}});
  CHECK(rig.Try("A.org.") == "resolve a.org, allow, dial 203.0.113.9:443");
  CHECK(rig.Try("git.a.org", 22) == "resolve git.a.org, allow, dial 203.0.113.9:22");
  CHECK(rig.Try("b.org") == "deny not_allowed");
  CHECK(rig.Try("a.org", 22) == "deny not_allowed");
  CHECK(rig.Try("git.a.org", 443) == "deny not_allowed");
  CHECK(rig.Try("203.0.113.9") == "deny address_literal");
  CHECK(Rig({}).Try("a.org") == "deny not_allowed");
}

TEST_CASE("a decision that cannot be recorded is not acted on") {
  Rig rig({.allow = {"a.org"}, .forward = {5432}});
  rig.journal = absl::ResourceExhaustedError("full");
  CHECK(rig.Try("a.org") == "resolve a.org, allow");
  CHECK(rig.Try("localhost", 5432) == "allow");
}

TEST_CASE("an allowed name may not lead inward") {
  Rig rig({.allow = {"a.org", "mirror.corp"}, .private_names = {"mirror.corp"}});
  for (const char* address :
       {"127.0.0.1", "169.254.1.1", "::ffff:127.0.0.1", "198.51.100.7", "fe80::1"}) {
    rig.addresses = {"203.0.113.9", address};
    CHECK(rig.Try("a.org") == "resolve a.org, deny inward_address");
    CHECK(rig.Try("mirror.corp") == "resolve mirror.corp, deny inward_address");
  }
  rig.addresses = {"10.1.2.3"};
  CHECK(rig.Try("a.org") == "resolve a.org, deny inward_address");
  CHECK(rig.Try("mirror.corp") == "resolve mirror.corp, allow, dial 10.1.2.3:443");
}

TEST_CASE("pins and forwards reach exactly what they name") {
  Rig rig({.hosts = {{"models.lab", "127.0.0.1:11434"}, {"models.lab:443", "10.0.0.5:8443"}},
           .forward = {5432}});
  CHECK(rig.Try("models.lab", 80) == "allow, dial 127.0.0.1:11434");
  CHECK(rig.Try("models.lab", 443) == "allow, dial 10.0.0.5:8443");
  CHECK(rig.Try("models.lab", 22) == "deny not_allowed");
  CHECK(rig.Try("127.0.0.1", 5432) == "allow, dial 127.0.0.1:5432");
  CHECK(rig.Try("127.0.0.1", 11434) == "deny address_literal");
  CHECK(rig.Try("localhost", 11434) == "deny not_allowed");
}

TEST_CASE("behind a proxy an allowed name is never resolved or dialled directly") {
  Rig rig({.allow = {"a.org"}}, "http://proxy.corp:3128");
  CHECK(rig.Try("a.org") == "allow, resolve proxy.corp, dial 203.0.113.9:3128");
  CHECK(rig.Try("b.org") == "deny not_allowed");
}

TEST_CASE(
    "DNS gives each allowed name an address of its own that looks public, and resolves nothing") {
  Rig rig({.allow = {"*.a.org"}});
  const uint32_t address = rig.authorizer.AddressFor("X.a.org").value_or(0);
  CHECK(Endpoint::V4(address, 0).reach() == Endpoint::Reach::kPublic);
  CHECK(rig.authorizer.AddressFor("x.a.org") == address);
  CHECK(rig.authorizer.AddressFor("y.a.org") == address + 1);
  CHECK(rig.authorizer.NameAt(Endpoint::V4(address, 443)) == "x.a.org");
  CHECK_FALSE(rig.authorizer.AddressFor("b.org").has_value());
  CHECK(Join(rig.log, ", ") == "deny not_allowed");
}

}  // namespace
}  // namespace agentbox

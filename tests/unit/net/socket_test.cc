#include "net/socket.h"

#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("an address that never answers leaves time for the next") {
  const UniqueFd listener = Ok(Listen(Endpoint::Loopback(0)));
  const Endpoint live = LocalEndpoint(listener.get()).value_or(Endpoint::Loopback(0));
  const auto connect = [&live](const Endpoint& to,
                               const Deadline& deadline) -> absl::StatusOr<UniqueFd> {
    if (to.port() != live.port()) deadline.Pause(absl::InfiniteDuration());
    ABX_TRY(deadline.Check());
    return Connect(to, deadline);
  };
  CHECK(ConnectInTurn({live.WithPort(1), live}, connect, absl::Seconds(60),
                      Deadline::After(absl::Seconds(60)))
            .ok());
}

}  // namespace
}  // namespace agentbox

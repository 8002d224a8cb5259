// The relay's store, and the bound on what it can take in.

#include <benchmark/benchmark.h>

#include <cstdlib>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/strings.h"
#include "nostr/event_store.h"

namespace agentbox {
namespace {

void VerifySignature(benchmark::State& state) {
  const Identity key = *Identity::Generate();
  const std::string message(32, 'm');
  const std::string signature = *key.Sign(message);
  while (state.KeepRunning()) benchmark::DoNotOptimize(key.public_key().Verify(message, signature));
}

std::string Hex(uint64_t number) { return ToHex(AsBytes(Sha256::Of(Cat(number)))); }

// The latest 50 events of one kind by one of 100 authors. The store does not look at signatures.
void QueryEvents(benchmark::State& state) {
  std::string directory = "events-XXXXXX";
  const EventStore store = *EventStore::Open(mkdtemp(directory.data()));
  std::vector<NostrEvent> batch;
  for (uint64_t n = 1; n <= static_cast<uint64_t>(state.range(0)); ++n) {
    batch.push_back({Hex(n), Hex(n % 100), Hex(0) + Hex(1), n, static_cast<uint16_t>(6 + (n % 3)),
                     Json::Array{Json::Array{"t", Cat(n % 1000)}}, "a few words"});
    if (n % 50000 == 0 && !store.Add(std::exchange(batch, {})).ok())
      state.SkipWithError("the store failed");
  }
  for (uint64_t n = 0; state.KeepRunning(); ++n) {
    const Filter filter{
        .authors = Filter::Words{Hex(n % 100)}, .kinds = std::set<uint64_t>{7}, .limit = 50};
    if (store.Query(filter)->size() != 50) state.SkipWithError("the query failed");
  }
}

// NOLINTBEGIN(cert-err58-cpp): registration.
BENCHMARK(VerifySignature)->UseRealTime();
BENCHMARK(QueryEvents)->Arg(100000)->Arg(1000000)->Iterations(3000)->UseRealTime();
// NOLINTEND(cert-err58-cpp)

}  // namespace
}  // namespace agentbox

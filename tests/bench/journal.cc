// The journal beside its bounds: LMDB alone, and SHA-256 alone. Times are for one event.

#include "agentbox/journal.h"

#include <benchmark/benchmark.h>

#include <cstdlib>

#include "base/crypto.h"
#include "base/database.h"
#include "base/strings.h"

namespace agentbox {
namespace {

constexpr int64_t kEvents = 1000000;
constexpr int kBatch = 4096;

// 300 bytes.
std::string EventData(int64_t n) {
  return Cat(
      R"({"level":"info","method":"GET","path":"/v1/orders/)", 1000000 + (n % 1000000),
      R"(/items","status":200,"ms":12.5,"agent":"curl/7.88.1","region":"eu-west-1","message":)",
      R"("the request was served from the cache after one retry, and the client kept its connection open",)",
      R"("tags":["orders","cache","retry"],"bytes":18234,"cached":true})");
}

Journal Open(const fs::path& directory) {
  return *Journal::Open(directory, *Identity::FromSecret(std::string(64, '1')));
}

bool Fill(const Journal& journal, int64_t events) {
  const Redactor redactor;
  for (int64_t n = 0; n < events; ++n) {
    if (!journal.Queue("s", "request", *redactor.RedactJson(EventData(n))).ok()) return false;
  }
  return journal.Flush().ok();
}

// Made once, and kept for the benchmarks that follow.
Journal Filled(int64_t events) {
  Journal journal = Open(Cat("filled-", events));
  if (!journal.Stream("s").ok() && !Fill(journal, events)) std::abort();
  return journal;
}

void QueuedAppends(benchmark::State& state) {
  while (state.KeepRunningBatch(kEvents)) {
    if (!Fill(Open("appends"), kEvents)) state.SkipWithError("the journal failed");
  }
  RemoveTree("appends").IgnoreError();
}

void RawLmdb(benchmark::State& state) {
  const auto database = *Database::Open("raw");
  const std::string data = EventData(0);
  for (uint64_t next = 0; state.KeepRunningBatch(kBatch); next += kBatch) {
    const absl::Status written = database->Write([&](Transaction& txn) {
      for (uint64_t n = next; n < next + kBatch; ++n) txn.Put(OrderedKey(n), data);
      return absl::OkStatus();
    });
    if (!written.ok()) state.SkipWithError("LMDB failed");
  }
  RemoveTree("raw").IgnoreError();
}

void VerifyEvents(benchmark::State& state) {
  const Journal journal = Filled(kEvents);
  while (state.KeepRunningBatch(kEvents)) {
    if (journal.Verify("s")->verdict != Verdict::kUnsealed)
      state.SkipWithError("it does not verify");
  }
}

void HashEvents(benchmark::State& state) {
  std::string json;
  Filled(kEvents)
      .Read("s", kEvents - 1, [&json](const Event& event) { return (json = event.json).empty(); })
      .IgnoreError();
  while (state.KeepRunning()) benchmark::DoNotOptimize(Sha256::Of(json));
}

void OpenAppendProve(benchmark::State& state) {
  const auto size = static_cast<uint64_t>(state.range(0));
  Filled(state.range(0));
  const RedactedJson data = *Redactor().RedactJson(EventData(0));
  for (uint64_t seq = 1; state.KeepRunning(); seq = ((seq * 31) + 7) % size) {
    const Journal journal = Open(Cat("filled-", size));
    const bool done = journal.Append("s", "request", data).ok() &&
                      journal.ProveInclusion("s", seq).ok() &&
                      journal.ProveConsistency("s", seq + 1).ok();
    if (!done) state.SkipWithError("the journal failed");
  }
}

// NOLINTBEGIN(cert-err58-cpp): registration.
BENCHMARK(QueuedAppends)->UseRealTime()->Iterations(kEvents);
BENCHMARK(RawLmdb)->UseRealTime()->Iterations(kEvents);
BENCHMARK(VerifyEvents)->UseRealTime()->Iterations(kEvents);
BENCHMARK(HashEvents)->UseRealTime();
BENCHMARK(OpenAppendProve)
    ->UseRealTime()
    ->Iterations(300)
    ->Repetitions(2)
    ->Arg(kEvents)
    ->Arg(10 * kEvents);
// NOLINTEND(cert-err58-cpp)

}  // namespace
}  // namespace agentbox

// The calls that tests/bench/python_calls.py also makes from Python.

#include <benchmark/benchmark.h>

#include <cstdlib>

#include "agentbox/journal.h"

namespace {

void RedactShortText(benchmark::State& state) {
  const agentbox::Redactor redactor;
  while (state.KeepRunning())
    benchmark::DoNotOptimize(redactor.Redact("GET /orders/1042 took 12 ms for user 77"));
}

void QueueEvent(benchmark::State& state) {
  std::string directory = "journal-XXXXXX";
  const agentbox::Redactor redactor;
  const auto journal =
      agentbox::Journal::Open(mkdtemp(directory.data()), *agentbox::Identity::Generate());
  while (state.KeepRunning()) {
    const auto data = redactor.RedactJson(R"({"path":"/orders/1042","ms":12,"user":77})");
    if (!journal->Queue("bench", "request", *data).ok()) state.SkipWithError("the journal failed");
  }
}

// NOLINTBEGIN(cert-err58-cpp): registration.
BENCHMARK(RedactShortText)->UseRealTime();
BENCHMARK(QueueEvent)->UseRealTime()->Iterations(200000);
// NOLINTEND(cert-err58-cpp)

}  // namespace

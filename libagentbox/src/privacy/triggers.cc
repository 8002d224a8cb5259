#include "privacy/triggers.h"

#include <hs_common.h>
#include <hs_runtime.h>

#include <bitset>
#include <cstring>

namespace agentbox {
namespace {

constexpr size_t kMaxRules = 256;

// The library's own test for this is missing from its scanner-only archive.
bool CpuRunsVectorscan() {
#ifdef __x86_64__
  return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
#else
  return true;
#endif
}

// Null where the CPU cannot run it.
const hs_database_t* VectorscanDatabase() {
  static const hs_database_t* const database = [] {
    hs_database_t* loaded = nullptr;
    const std::string_view bytes = TriggerDatabase();
    const bool usable = CpuRunsVectorscan() && BuiltInRules().size() <= kMaxRules &&
                        hs_deserialize_database(bytes.data(), bytes.size(), &loaded) == HS_SUCCESS;
    return usable ? loaded : nullptr;
  }();
  return database;
}

hs_scratch_t* ThreadScratch(const hs_database_t* database) {
  thread_local const std::unique_ptr<hs_scratch_t, decltype(&hs_free_scratch)> scratch(
      [database] {
        hs_scratch_t* allocated = nullptr;
        hs_alloc_scratch(database, &allocated);
        return allocated;
      }(),
      hs_free_scratch);
  return scratch.get();
}

struct Collector {
  std::string_view text;
  std::vector<Hit>* hits;
  std::string_view line;
  std::bitset<kMaxRules> seen;
};

// NOLINTNEXTLINE(google-runtime-int): Vectorscan's signature.
int Collect(unsigned rule, unsigned long long /*from*/, unsigned long long end, unsigned /*flags*/,
            void* context) {
  Collector& collector = *static_cast<Collector*>(context);
  const char* last = collector.text.data() + end - 1;
  if (collector.line.data() == nullptr || last < collector.line.begin() ||
      last > collector.line.end()) {
    collector.line = LineAt(collector.text, end - 1);
    collector.seen.reset();
  }
  if (!collector.seen[rule]) collector.hits->push_back({.line = collector.line, .rule = rule});
  collector.seen[rule] = true;
  return 0;
}

// The end of the first `size` letters and digits in a row from `from` on, or npos. Reading each
// stretch backwards skips most of the text, which Vectorscan cannot do for a pattern with no
// literal.
size_t FindRun(std::string_view text, size_t from, size_t size) {
  static constexpr auto kAlnum = [] {
    std::array<bool, 256> table{};
    for (size_t c = 0; c < 128; ++c) table[c] = IsAlnum(static_cast<char>(c));
    return table;
  }();
  while (from + size <= text.size()) {
    size_t at = from + size;
    while (at > from && kAlnum[static_cast<uint8_t>(text[at - 1])]) --at;
    if (at == from) return from + size;
    from = at;
  }
  return std::string_view::npos;
}

// The rules that are triggered by a run, and the shortest of their runs.
struct RunRules {
  static const RunRules& Get() {
    static const auto& found = *new RunRules;
    return found;
  }

  RunRules() {
    for (size_t rule = 0; rule < BuiltInRules().size(); ++rule) {
      if (BuiltInRules()[rule].run == 0) continue;
      rules.push_back(rule);
      shortest = std::min(shortest, BuiltInRules()[rule].run);
    }
  }

  std::vector<size_t> rules;
  size_t shortest = INT32_MAX;
};

void AddRunHits(std::string_view text, std::vector<Hit>& hits) {
  const RunRules& runs = RunRules::Get();
  for (size_t at = 0; (at = FindRun(text, at, runs.shortest)) != std::string_view::npos;) {
    const std::string_view line = LineAt(text, at - 1);
    for (const size_t rule : runs.rules) {
      if (FindRun(line, 0, BuiltInRules()[rule].run) != std::string_view::npos)
        hits.push_back({.line = line, .rule = rule});
    }
    at = static_cast<size_t>(line.end() - text.begin());
  }
}

void SortHits(std::vector<Hit>& hits) {
  std::ranges::sort(hits, {}, [](const Hit& hit) { return std::pair(hit.line.data(), hit.rule); });
}

}  // namespace

const std::deque<Rule>& CompiledRules() {
  static const auto& rules = *new std::deque<Rule>(BuiltInRules().begin(), BuiltInRules().end());
  return rules;
}

std::string_view LineAt(std::string_view text, size_t at) {
  // Carriage returns are rare, so they are looked for only between the newlines.
  const auto start_after = [&text, &at](char end) {
    const void* found = memrchr(text.data(), end, at);
    const size_t begin =
        found == nullptr ? 0
                         : static_cast<size_t>(static_cast<const char*>(found) - text.data()) + 1;
    text = text.substr(begin, text.find(end, at) - begin);
    at -= begin;
  };
  start_after('\n');
  start_after('\r');
  return text;
}

bool HasHit(std::string_view text) {
  const hs_database_t* database = VectorscanDatabase();
  const auto stop = [](auto... /*match*/) { return 1; };
  return database == nullptr ||
         FindRun(text, 0, RunRules::Get().shortest) != std::string_view::npos ||
         hs_scan(database, text.data(), static_cast<unsigned>(text.size()), 0,
                 ThreadScratch(database), stop, nullptr) != HS_SUCCESS;
}

void FindHits(std::string_view text, std::vector<Hit>& hits) {
  hits.clear();
  const hs_database_t* database = VectorscanDatabase();
  Collector collector{.text = text, .hits = &hits, .line = {}, .seen = {}};
  if (database == nullptr || hs_scan(database, text.data(), static_cast<unsigned>(text.size()), 0,
                                     ThreadScratch(database), Collect, &collector) != HS_SUCCESS) {
    FindHitsPortably(text, hits);
    return;
  }
  AddRunHits(text, hits);
  SortHits(hits);
}

void FindHitsPortably(std::string_view text, std::vector<Hit>& hits) {
  hits.clear();
  const std::deque<Rule>& rules = CompiledRules();
  AddRunHits(text, hits);
  for (size_t rule = 0; rule < rules.size(); ++rule) {
    if (BuiltInRules()[rule].trigger.empty()) continue;
    for (size_t at = 0; (at = rules[rule].FindTrigger(text, at)) != std::string_view::npos;) {
      const std::string_view line = LineAt(text, at - 1);
      hits.push_back({.line = line, .rule = rule});
      at = std::max(at, static_cast<size_t>(line.end() - text.begin()));
    }
  }
  SortHits(hits);
}

}  // namespace agentbox

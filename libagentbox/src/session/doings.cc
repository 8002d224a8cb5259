#include "session/doings.h"

#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr size_t kMaxStepPrograms = 50;
constexpr size_t kMaxStepProgramBytes = 300;
constexpr size_t kMaxStepHosts = 50;

}  // namespace

void Doings::NoteProgram(std::string_view line) {
  ++program_count;
  if (programs.size() == kMaxStepPrograms) return;
  programs.push_back(Cat(TruncateUtf8(line, kMaxStepProgramBytes),
                         line.size() > kMaxStepProgramBytes ? "..." : ""));
}

void Doings::NoteHost(const std::string& host, uint16_t port, std::string_view outcome) {
  if (hosts.size() >= kMaxStepHosts && !hosts.contains({host, port, "connected"})) return;
  ++hosts[{host, port, Cat(outcome)}];
  if (outcome == "failed") --hosts[{host, port, "connected"}];
}

void Doings::Add(const Doings& later) {
  program_count += later.program_count;
  Extend(programs, later.programs);
  programs.resize(std::min(programs.size(), kMaxStepPrograms));
  ran_tests = ran_tests || later.ran_tests;
  for (const auto& [key, count] : later.hosts) hosts[key] += count;
}

std::vector<StepHost> Doings::Hosts() const {
  std::vector<StepHost> list;
  for (const auto& [key, count] : hosts) {
    if (count > 0 && list.size() < kMaxStepHosts)
      list.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key)});
  }
  return list;
}

}  // namespace agentbox

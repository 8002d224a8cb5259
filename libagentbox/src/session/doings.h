#pragma once

#include "agentbox/steps.h"
#include "base/common.h"

namespace agentbox {

// What a session's boxes were seen to do in a stretch of time. It has been redacted.
struct Doings {
  void NoteProgram(std::string_view line);
  // A failure takes back the "connected" that came before it, if that was the only one.
  void NoteHost(const std::string& host, uint16_t port, std::string_view outcome);
  void Add(const Doings& later);
  std::vector<StepHost> Hosts() const;

  uint64_t program_count = 0;
  Strings programs = {};
  bool ran_tests = false;
  std::map<std::tuple<std::string, uint16_t, std::string>, int64_t> hosts = {};
};

}  // namespace agentbox

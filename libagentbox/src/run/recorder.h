#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "agentbox/session.h"
#include "base/json.h"
#include "run/context.h"

namespace agentbox {

// A command as one redacted line of shell, in which a flag such as --password is context for the
// word after it.
std::string CommandLine(const Redactor& redactor, const std::vector<std::string>& argv,
                        size_t max_bytes);

// What the main stream keeps of a run's seal. `summary` is the JSON as stored.
Json SealEntry(const std::string& run, std::string_view summary);

// One run's way into the journal and out to its observer. Everything passes the run's redactor.
// Safe on any thread.
class Recorder {
 public:
  Recorder(Journal journal, std::string id, Redactor redactor, RunObserver observer);

  const Redactor& redactor() const { return redactor_; }

  // Each also writes to the main stream, in the same commit. Seal returns the summary as stored.
  absl::Status Start(const Json& summary, const std::optional<Actor>& agent);
  absl::StatusOr<Json> Seal(const Json& summary);

  absl::Status Append(std::string_view kind, const Json& data, Source source = Source::kObserved);
  absl::Status AppendForeign(std::string_view kind, const Json& data, Source source);
  absl::Status Queue(std::string_view kind, const Json& data, Source source = Source::kObserved);
  // Redacts first, so that a cut cannot leave part of a secret.
  std::string Excerpt(std::string_view text, size_t max_bytes) const;

  absl::Status OnDecision(const EgressDecision& decision);
  absl::Status OnTraffic(const EgressTraffic& traffic);
  absl::Status OnActivity(const Activity& activity);
  bool can_approve() const { return !!observer_.approve; }
  // Asks the observer, or `otherwise` if that cannot approve.
  bool Approve(std::string_view host, uint16_t port, const std::function<bool()>& otherwise);
  // Fills in the hosts that were allowed and denied.
  void ReportHosts(RunResult& result);

  absl::Status Tell(Progress::Kind kind, std::string_view text);
  absl::Status ShowOutput(Channel channel, std::string_view text);
  // Hands the observer the events that have reached the disk since the last call.
  absl::Status DeliverEvents();

 private:
  absl::Status Commit(std::string_view kind, const RedactedJson& data, const Json& entry,
                      std::vector<Draft> more = {});
  absl::Status RecordDenial(const EgressDecision& decision, const Json& data);

  Journal journal_;
  std::string id_;
  Redactor redactor_;
  RunObserver observer_;

  std::mutex tally_mutex_;
  std::map<std::pair<std::string, uint16_t>, HostUse> allowed_;
  std::map<std::tuple<std::string, uint16_t, std::string>, uint64_t> denied_;
  std::map<std::string, uint64_t> attempts_;
  std::mutex approval_mutex_;
  std::map<std::pair<std::string, uint16_t>, bool> approvals_;
  std::mutex observer_mutex_;
  uint64_t delivered_ = 0;
};

}  // namespace agentbox

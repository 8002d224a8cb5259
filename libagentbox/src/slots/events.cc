#include "agentbox/events.h"

#include "base/timestamp.h"
#include "journal/event.h"
#include "slots/authorizer.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPayloadBytes = size_t{512} << 10;

}  // namespace

std::string EventRecord::ToJson() const {
  return Json::Object({{"urn", urn},
                       {"position", position},
                       {"ts", FormatTimestamp(time)},
                       {"agent", OrNull(agent)},
                       {"kind", event.kind},
                       {"payload", Json::ParseOrNull(event.payload)},
                       {"session_id", OrNull(event.session_id)},
                       {"execution_id", OrNull(event.execution_id)}})
      .Canonical();
}

absl::StatusOr<EventRecord> Events::Dispatch(const EventRequest& request) const {
  ABX_LET(SlotCall call, authorizer_->ToWrite(Slot::kEvents));
  EventDispatched dispatched{.agent = {call.agent()}, .scope = {call.view().home()}};
  ABX_LET(dispatched.kind, call.AdmitName("kind", request.kind));
  const auto admit_id = [&call](const std::string& id) {
    return id.empty() ? Admitted() : call.AdmitName("id", id);
  };
  ABX_LET(dispatched.session_id, admit_id(request.session_id));
  ABX_LET(dispatched.execution_id, admit_id(request.execution_id));
  if (request.payload.size() > kMaxPayloadBytes)
    return TooLarge("the payload is over the limit of 512 KiB");
  const absl::StatusOr<Json> given = Json::Parse(request.payload, kMaxJsonDepth - 8);
  ABX_TRY(Explain("the payload", given.status()));
  ABX_LET(dispatched.payload, call.AdmitValue(*given));
  ABX_LET(const auto feed, call.backends().feed());
  if (feed != nullptr) dispatched.sink = Fixed{feed->name()};
  ABX_LET(dispatched.nonce.text, RandomHex(8));
  dispatched.ts = absl::Now();
  ABX_LET(const Minted id, call.Mint("event", ToJson(dispatched).Canonical()));
  ABX_TRY(call.Stage(id, std::move(dispatched)));
  ABX_LET(const Strings stored, call.Commit("dispatch"));
  if (feed != nullptr) feed->Wake();
  ABX_LET(const Event event, ToEvent(stored[0]));
  return ToRecord(event).value_or(EventRecord());
}

absl::StatusOr<uint64_t> Events::End() const {
  ABX_TRY(authorizer_->ToRead(Slot::kEvents).status());
  const absl::StatusOr<StreamState> main = authorizer_->journal().Load(kMainStream);
  if (absl::IsNotFound(main.status())) return 0;
  ABX_TRY(main.status());
  return main->tree.size;
}

absl::StatusOr<uint64_t> Events::Follow(const EventFilter& filter, absl::Duration timeout,
                                        const Visitor& visit) const {
  ABX_LET(const SlotCall call, authorizer_->ToRead(Slot::kEvents));
  std::optional<FileWatch> commits;
  if (timeout > absl::ZeroDuration()) authorizer_->journal().database().Notify(commits.emplace());
  uint64_t next = filter.first;
  Deadline deadline = Deadline::After(timeout);
  bool more = true;
  // Not Journal::Follow, where other traffic in the stream would put the deadline off.
  const auto take = [&](const Event& event) {
    next = event.seq + 1;
    const std::optional<EventRecord> record = ToRecord(event);
    if (!record || !(filter.kind.empty() || filter.kind == record->event.kind)) return true;
    if (!authorizer_->Sees(event)) return true;
    more = visit(*record);
    deadline = Deadline::After(timeout);
    return more;
  };
  while (true) {
    const absl::Status read = call.backends().journal().Read(kMainStream, next, take);
    if (!absl::IsNotFound(read)) ABX_TRY(read);
    if (!more || !commits || !deadline.Check().ok()) return next;
    const absl::Status waited = commits->Await(deadline);
    if (!absl::IsDeadlineExceeded(waited)) ABX_TRY(waited);
  }
}

absl::Status Events::Flush(absl::Duration timeout) const {
  ABX_LET(const SlotCall call, authorizer_->ToWrite(Slot::kEvents));
  ABX_LET(const auto feed, call.backends().feed());
  return feed == nullptr ? absl::OkStatus() : feed->Flush(timeout);
}

}  // namespace agentbox

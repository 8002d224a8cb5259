#include "agentbox/events.h"

#include "base/encoding.h"
#include "base/error.h"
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
                       {"payload", Json::Parse(event.payload).value_or(Json())},
                       {"session_id", OrNull(event.session_id)},
                       {"execution_id", OrNull(event.execution_id)}})
      .Canonical();
}

absl::StatusOr<EventRecord> Events::Dispatch(const EventRequest& request) const {
  ABX_ASSIGN_OR_RETURN(SlotCall call, authorizer_->ToWrite(Slot::kEvents));
  ABX_RETURN_IF_ERROR(call.Name("kind", request.kind, kMaxNameBytes));
  for (const std::string* id : {&request.session_id, &request.execution_id}) {
    if (!id->empty()) ABX_RETURN_IF_ERROR(call.Name("id", *id, kMaxNameBytes));
  }
  if (request.payload.size() > kMaxPayloadBytes)
    return TooLarge("the payload is over the limit of 512 KiB");
  const absl::StatusOr<Json> given = Json::Parse(request.payload, kMaxJsonDepth - 8);
  ABX_RETURN_IF_ERROR(Explain("the payload", given.status()));
  ABX_ASSIGN_OR_RETURN(const Json payload, call.Value(*given));
  ABX_ASSIGN_OR_RETURN(EventFeed * feed, call.backends().feed());
  ABX_ASSIGN_OR_RETURN(const std::string nonce, RandomHex(8));
  Json data = Json::Object({{"ts", FormatTimestamp(absl::Now())},
                            {"agent", call.agent()},
                            {"kind", request.kind},
                            {"payload", payload},
                            {"session_id", OrNull(request.session_id)},
                            {"execution_id", OrNull(request.execution_id)},
                            {"sink", feed == nullptr ? Json() : feed->name()},
                            {"scope", call.view().home()},
                            {"nonce", nonce}});
  ABX_ASSIGN_OR_RETURN(const Minted id, call.Mint("event", data));
  ABX_ASSIGN_OR_RETURN(const std::vector<std::string> stored,
                       call.Journal("dispatch", kDispatchedKind, {{id, std::move(data)}}));
  if (feed != nullptr) feed->Wake();
  ABX_ASSIGN_OR_RETURN(const Event event, ToEvent(stored[0]));
  return ToRecord(event).value_or(EventRecord());
}

absl::StatusOr<uint64_t> Events::End() const {
  ABX_RETURN_IF_ERROR(authorizer_->ToRead(Slot::kEvents).status());
  const absl::StatusOr<StreamState> main = authorizer_->journal().Load(kMainStream);
  if (absl::IsNotFound(main.status())) return 0;
  ABX_RETURN_IF_ERROR(main.status());
  return main->tree.size;
}

absl::StatusOr<uint64_t> Events::Follow(const EventFilter& filter, absl::Duration patience,
                                        const Visitor& visit) const {
  ABX_ASSIGN_OR_RETURN(const SlotCall call, authorizer_->ToRead(Slot::kEvents));
  uint64_t next = filter.first;
  absl::Time deadline = absl::Now() + patience;
  bool more = true;
  // Other traffic in the stream must not put the deadline off.
  do {
    const absl::Duration slice = std::min(deadline - absl::Now(), absl::Milliseconds(20));
    const absl::Status read =
        call.backends().journal().Read(kMainStream, next, [&](const Event& event) {
          next = event.seq + 1;
          const std::optional<EventRecord> record = ToRecord(event);
          if (!record || !(filter.kind.empty() || filter.kind == record->event.kind)) return true;
          if (!authorizer_->Sees(event)) return true;
          more = visit(*record);
          deadline = absl::Now() + patience;
          return more;
        });
    if (!absl::IsNotFound(read)) ABX_RETURN_IF_ERROR(read);
    if (more) absl::SleepFor(slice);
  } while (more && absl::Now() < deadline);
  return next;
}

absl::Status Events::Flush(absl::Duration patience) const {
  ABX_ASSIGN_OR_RETURN(const SlotCall call, authorizer_->ToWrite(Slot::kEvents));
  ABX_ASSIGN_OR_RETURN(EventFeed * feed, call.backends().feed());
  return feed == nullptr ? absl::OkStatus() : feed->Flush(patience);
}

}  // namespace agentbox

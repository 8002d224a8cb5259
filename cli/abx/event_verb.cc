#include <unistd.h>

#include <array>

#include "agentbox/text.h"
#include "console.h"
#include "slot_verbs.h"

namespace abx {
namespace {

using agentbox::EventRecord;

Exit Dispatch(const Call& call) {
  ABX_LET(const std::string payload,
          call.values.size() > 1 ? call.TextAt(1, size_t{1} << 20) : "{}");
  ABX_LET(const EventRecord record,
          call.slots.events().Dispatch({.kind = call.At(0),
                                        .payload = payload,
                                        .session_id = call.arguments.Get("session"),
                                        .execution_id = call.arguments.Get("execution")}));
  if (const absl::Status sent = call.slots.events().Flush(absl::Seconds(1)); !sent.ok())
    Warn(Text(sent.message(), "; `abx event flush` sends them"));
  return Print((call.arguments.json() ? record.ToJson() : record.urn) + '\n');
}

Exit Show(const Call& call, uint64_t from, absl::Duration patience) {
  agentbox::EventFilter filter{.kind = call.At(0)};
  ABX_LET(filter.first, NumberOption(call.arguments, "from", from));
  absl::Status written;
  const auto show = [&](const EventRecord& record) {
    written = Write(
        STDOUT_FILENO,
        call.arguments.json()
            ? record.ToJson() + '\n'
            : Text(Padded(Text(record.position), 7),
                   absl::FormatTime("%Y-%m-%d %H:%M:%S  ", record.time, absl::LocalTimeZone()),
                   Padded(OneLine(record.event.kind), 18), OneLine(record.event.payload), '\n'));
    return written.ok();
  };
  ABX_TRY(call.slots.events().Follow(filter, patience, show).status());
  ABX_TRY(written);
  return kSuccess;
}

Exit ListEvents(const Call& call) { return Show(call, 0, absl::ZeroDuration()); }

Exit Follow(const Call& call) {
  ABX_LET(const uint64_t end, call.slots.events().End());
  return Show(call, end, absl::InfiniteDuration());
}

Exit Flush(const Call& call) {
  ABX_LET(const absl::Duration patience,
          agentbox::ParseDuration(call.arguments.Get("timeout", "30s")));
  ABX_TRY(call.slots.events().Flush(patience));
  return Print(call.arguments.json() ? JsonObject({{"flushed", "true"}}) : "");
}

Exit ImportEvents(const Call& call) {
  ABX_LET(const agentbox::ImportReport report,
          call.slots.events().Import({call.values.begin(), call.values.end()}));
  if (report.unchained > 0)
    Warn(Text("no hash vouches for the first ", Counted(report.unchained, "record")));
  if (call.arguments.json()) return Print(report.ToJson() + '\n');
  return Print(
      Text("Verified ", Counted(report.chained, "record"), " and took in ", report.added, ".\n"));
}

constexpr auto kEventActions = std::to_array<Action>({{"dispatch", "KIND [JSON]", Dispatch, "emit"},
                                                      {"list", "[KIND]", ListEvents, "ls"},
                                                      {"follow", "[KIND]", Follow},
                                                      {"flush", "", Flush},
                                                      {"import", "FILE...", ImportEvents}});

}  // namespace

Verb EventVerb() {
  static const std::string synopsis = Synopsis(kEventActions);
  return {
      .name = "event",
      .summary = "Announce and follow events, or import a chained log",
      .example = R"(abx event dispatch deployed '{"to":"staging"}')",
      .options = {{"action", "ACTION", synopsis, Option::Count::kRequired},
                  {"--session", "ID", "The event's session_id"},
                  {"--execution", "ID", "The event's execution_id"},
                  {"--from", "N", "The position to list or follow from"},
                  {"--timeout", "TIME", "How long flush waits for the sink (default: 30s)"}},
      .run = [](const Arguments& arguments) { return Perform("event", kEventActions, arguments); }};
}

}  // namespace abx

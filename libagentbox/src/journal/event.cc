#include "journal/event.h"

#include "base/timestamp.h"

namespace agentbox {
namespace {

// Takes `opening` and the value after it off the end of `text`. No value holds a comma.
bool TakeLast(std::string_view& text, std::string_view opening, bool quoted,
              std::string_view& value) {
  const size_t comma = text.rfind(',');
  if (comma == std::string_view::npos) return false;
  value = text.substr(comma);
  text = text.substr(0, comma);
  if (!Consume(value, opening) || (quoted && !value.ends_with('"'))) return false;
  if (quoted) value.remove_suffix(1);
  return true;
}

}  // namespace

void AppendEvent(std::string& out, const EventFields& fields) {
  Append(out, R"({"data":)", fields.data, R"(,"kind":")", fields.kind, R"(","prev":")", fields.prev,
         R"(","seq":)", fields.seq, R"(,"source":")",
         fields.source == Source::kObserved ? "observed" : "claimed", R"(","stream":")",
         fields.stream, R"(","ts":")", fields.ts, R"(","v":1})");
}

std::optional<EventFields> SplitEvent(std::string_view json) {
  EventFields fields;
  std::string_view version;
  std::string_view source;
  std::string_view seq;
  if (!Consume(json, R"({"data":)") || !TakeLast(json, R"(,"v":)", false, version) ||
      !TakeLast(json, R"(,"ts":")", true, fields.ts) ||
      !TakeLast(json, R"(,"stream":")", true, fields.stream) ||
      !TakeLast(json, R"(,"source":")", true, source) ||
      !TakeLast(json, R"(,"seq":)", false, seq) ||
      !TakeLast(json, R"(,"prev":")", true, fields.prev) ||
      !TakeLast(json, R"(,"kind":")", true, fields.kind)) {
    return std::nullopt;
  }
  const std::optional<uint64_t> number = ParseUint(seq);
  if (version != "1}" || !number || (source != "observed" && source != "claimed"))
    return std::nullopt;
  fields.data = json;
  fields.seq = *number;
  fields.source = source == "observed" ? Source::kObserved : Source::kClaimed;
  return fields;
}

absl::StatusOr<Event> ToEvent(std::string_view json) {
  const std::optional<EventFields> fields = SplitEvent(json);
  const std::optional<absl::Time> time = fields ? ParseTimestamp(fields->ts) : std::nullopt;
  if (!fields || !time) {
    return Damaged("the journal holds a damaged event; `abx verify-chain` names it");
  }
  return Event{.stream = std::string(fields->stream),
               .seq = fields->seq,
               .time = *time,
               .kind = std::string(fields->kind),
               .source = fields->source,
               .data = std::string(fields->data),
               .json = std::string(json)};
}

}  // namespace agentbox

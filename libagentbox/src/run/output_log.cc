#include "run/output_log.h"

#include "base/error.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

// Escaping can make text six times longer, and it must still fit in an event.
constexpr size_t kMaxTextBytes = size_t{128} << 10;

size_t Index(Channel channel) { return channel == Channel::kStdout ? 0 : 1; }

}  // namespace

OutputLog::OutputLog(Recorder& recorder, const Options& options)
    : recorder_(recorder),
      options_(options),
      streams_{RedactingStream(recorder.redactor()), RedactingStream(recorder.redactor())} {}

absl::Status OutputLog::Feed(Channel channel, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  fed_ = true;
  drained_ = false;
  ABX_RETURN_IF_ERROR(Emit(channel, streams_[Index(channel)].Feed(bytes)));
  return options_.raw ? recorder_.ShowOutput(channel, bytes) : absl::OkStatus();
}

absl::Status OutputLog::Tick() {
  const std::lock_guard lock(mutex_);
  // Raw output is shown at once anyway.
  if (options_.raw || std::exchange(fed_, false) || std::exchange(drained_, true))
    return absl::OkStatus();
  ABX_RETURN_IF_ERROR(Emit(Channel::kStdout, streams_[0].Drain()));
  return Emit(Channel::kStderr, streams_[1].Drain());
}

absl::Status OutputLog::Emit(Channel channel, std::string_view text) {
  std::string& captured = captured_[Index(channel)];
  const std::string_view kept = truncated_ && captured.size() + 4 > options_.capture
                                    ? ""
                                    : TruncateUtf8(text, options_.capture - captured.size());
  captured += kept;
  truncated_ = truncated_ || kept.size() < text.size();
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view piece = TruncateUtf8(rest, kMaxTextBytes);
    rest.remove_prefix(piece.size());
    const Json data = Json::Object({{"command", options_.command},
                                    {"channel", channel == Channel::kStdout ? "stdout" : "stderr"},
                                    {"text", piece}});
    ABX_RETURN_IF_ERROR(recorder_.Queue("output", data, Source::kClaimed));
  }
  const bool shown = !options_.raw && (options_.show_stdout || channel == Channel::kStderr);
  return shown ? recorder_.ShowOutput(channel, text) : absl::OkStatus();
}

absl::Status OutputLog::Finish(CommandResult& result) {
  const std::lock_guard lock(mutex_);
  for (const Channel channel : {Channel::kStdout, Channel::kStderr}) {
    ABX_RETURN_IF_ERROR(Emit(channel, streams_[Index(channel)].Finish()));
  }
  result.out = std::move(captured_[0]);
  result.err = std::move(captured_[1]);
  result.truncated = truncated_;
  return absl::OkStatus();
}

}  // namespace agentbox

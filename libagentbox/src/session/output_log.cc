#include "session/output_log.h"

#include "base/unicode.h"

namespace agentbox {
namespace {

// Escaping can make text six times longer, and it must still fit in an event.
constexpr size_t kMaxTextBytes = size_t{128} << 10;
constexpr absl::Duration kPause = absl::Milliseconds(75);

}  // namespace

void OutputLog::Capture::Add(std::string_view more, const Options& options) {
  const size_t for_tail = options.keep_tail ? options.capture / 2 : 0;
  if (beyond == 0) {
    const std::string_view kept = TruncateUtf8(more, options.capture - for_tail - head.size());
    head += kept;
    more.remove_prefix(kept.size());
  }
  beyond += more.size();
  if (for_tail == 0) return;
  tail += more;
  if (tail.size() / 2 > options.capture) tail.erase(0, tail.size() - options.capture);
}

std::string OutputLog::Capture::Take(const Options& options) {
  const size_t room = options.keep_tail ? options.capture - head.size() : 0;
  std::string_view end = std::string_view(tail).substr(tail.size() - std::min(tail.size(), room));
  truncated = beyond > end.size();
  if (truncated && !end.empty()) {
    // Not in the middle of a character.
    for (int skipped = 0; skipped < 3 && !end.empty() && (end[0] & 0xc0) == 0x80; ++skipped)
      end.remove_prefix(1);
    Append(head, "\n[... ", beyond - end.size(), " bytes left out ...]\n");
  }
  return std::move(head.append(end));
}

OutputLog::OutputLog(Recorder& recorder, const Options& options)
    : recorder_(recorder),
      options_(options),
      lanes_{Lane(Channel::kStdout, recorder.redactor()),
             Lane(Channel::kStderr, recorder.redactor())} {}

absl::Status OutputLog::Feed(Channel channel, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  // Raw output is shown at once anyway.
  if (options_.shown != Shown::kRaw) {
    if (!drain_at_) fed_.Stop();
    drain_at_ = absl::Now() + kPause;
  }
  Lane& lane = lanes_[channel == Channel::kStdout ? 0 : 1];
  ABX_TRY(TakeRedacted(lane, lane.redacting.Feed(bytes)));
  if (options_.shown == Shown::kMasked || (options_.capture > 0 && lane.masked.beyond == 0))
    ABX_TRY(TakeMasked(lane, lane.masking.Feed(bytes)));
  return Show(lane, Shown::kRaw, bytes);
}

absl::StatusOr<Deadline> OutputLog::Tick(const StopToken& stop) {
  const std::lock_guard lock(mutex_);
  if (drain_at_ && absl::Now() < *drain_at_) return Deadline{stop, *drain_at_};
  if (std::exchange(drain_at_, std::nullopt)) {
    for (Lane& lane : lanes_) {
      ABX_TRY(TakeRedacted(lane, lane.redacting.Drain()));
      ABX_TRY(TakeMasked(lane, lane.masking.Drain()));
    }
  }
  fed_ = StopSource::Under({stop});
  return Deadline{fed_.token()};
}

absl::Status OutputLog::TakeRedacted(Lane& lane, std::string_view text) {
  lane.redacted.Add(text, options_);
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view piece = TruncateUtf8(rest, kMaxTextBytes);
    rest.remove_prefix(piece.size());
    ABX_TRY(recorder_.events().Queue(CommandOutput{options_.command, lane.channel, {Cat(piece)}}));
  }
  return Show(lane, Shown::kRedacted, text);
}

absl::Status OutputLog::TakeMasked(Lane& lane, std::string_view bytes) {
  lane.masked.Add(bytes, options_);
  if (options_.tee && !bytes.empty()) ABX_TRY(options_.tee(lane.channel, bytes));
  return Show(lane, Shown::kMasked, bytes);
}

absl::Status OutputLog::Show(const Lane& lane, Shown form, std::string_view bytes) {
  const bool wanted =
      form == Shown::kRaw || options_.show_stdout || lane.channel == Channel::kStderr;
  if (form != options_.shown || !wanted || bytes.empty()) return absl::OkStatus();
  return options_.audience ? CallHost(options_.audience, lane.channel, bytes)
                           : recorder_.ShowOutput(lane.channel, bytes);
}

absl::Status OutputLog::Finish(CommandResult& result) {
  const std::lock_guard lock(mutex_);
  for (Lane& lane : lanes_) {
    ABX_TRY(TakeRedacted(lane, lane.redacting.Finish()));
    ABX_TRY(TakeMasked(lane, lane.masking.Finish()));
    const bool out = lane.channel == Channel::kStdout;
    (out ? result.out : result.err) = lane.masked.Take(options_);
    (out ? result.redacted_out : result.redacted_err) = lane.redacted.Take(options_);
    result.truncated = result.truncated || lane.masked.truncated || lane.redacted.truncated;
    result.masked = result.masked || lane.masking.masked();
  }
  return absl::OkStatus();
}

}  // namespace agentbox

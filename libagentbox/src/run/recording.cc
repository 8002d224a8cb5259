#include "run/recording.h"

#include <ranges>

#include "model/dialect.h"
#include "session/call_sorter.h"

namespace agentbox {
namespace {

std::string LastAsked(const std::vector<ModelMessage>& messages) {
  std::string asked;
  for (const ModelMessage& message : messages) {
    if (message.role == "assistant") asked.clear();
    for (const MessagePart& part : message.parts) {
      if (message.role == "user" && part.kind == MessagePart::Kind::kText) asked = part.text;
    }
  }
  return asked;
}

WireReply NoReply(unsigned status, std::string_view why) {
  const Json error =
      Json::Object({{"type", "invalid_request_error"}, {"code", status}, {"message", why}});
  return {.status = status,
          .body = Json::Object({{"type", "error"}, {"error", error}}).Canonical()};
}

}  // namespace

absl::StatusOr<std::shared_ptr<Recording>> Recording::Of(const StoredSteps& stored,
                                                         Redactor redactor, bool one_turn) {
  auto recording = std::make_shared<Recording>();
  recording->redactor_ = std::move(redactor);
  std::map<uint64_t, Hash> identities;
  auto answer = recording->unused_.end();
  for (const auto& [number, call] : stored.events.calls) {
    if (!call.reply) continue;
    Entry entry{.call = number,
                .is_step = call.purpose.text == "step",
                .compacts = call.purpose.text == "compaction"};
    ABX_LET(ModelMessage reply, stored.messages.Get(call.reply->text));
    identities[number] = IdentityOf(reply);
    entry.reply = {std::move(reply), call.reply_id, call.stop, true, call.usage};
    if (identities.contains(call.follows.value_or(0)))
      entry.after = identities[call.follows.value_or(0)];
    ABX_LET(const std::vector<ModelMessage> news, NewsOf(call, stored.messages));
    entry.asked = LastAsked(news);
    for (const Fixed& digest : call.preamble) {
      ABX_LET(const std::string_view line, stored.messages.Line(digest.text));
      entry.offers_tools = entry.offers_tools || line.ends_with(R"("role":"tools"})");
    }
    if (entry.is_step && recording->first_call_.call == 0) recording->first_call_ = call;
    const bool is_own = entry.is_step && call.thread == 0;
    const bool ends_turn = is_own && !entry.reply.message.Holds(MessagePart::Kind::kCall);
    if (one_turn && is_own && answer != recording->unused_.end())
      recording->unused_.erase(std::exchange(answer, recording->unused_.end()));
    recording->unused_.push_back(std::move(entry));
    if (ends_turn) answer = std::prev(recording->unused_.end());
  }
  if (recording->first_call_.call != 0) return recording;
  return Unready("run ", stored.run, " has no replies to play back, since no call to a model ",
                 "passed the broker; `abx replay` runs its task again");
}

WireReply Recording::Answer(std::string_view path, std::string_view body) {
  if (Dialect::OfCall(path) == nullptr)
    return NoReply(404, "a playback has only the model's replies");
  const ModelRequest request = ModelRequest::Read(path, body).value_or(ModelRequest());
  std::optional<Hash> after;
  for (const ModelMessage& message : std::views::reverse(request.messages)) {
    if (!after && message.role == "assistant") after = IdentityOf(message);
  }
  const std::string asked = redactor_.Redact(LastAsked(request.messages));
  const bool compacts = PurposeOf(request, "", /*uses_tools=*/true) == "compaction";
  // Past the start of a conversation, order is the better guide.
  const auto asked_matters = [&](const Entry& entry) { return !after || entry.after == after; };
  const auto unlike = [&](const Entry& entry) {
    return std::tuple(entry.offers_tools != request.offers_tools, entry.compacts != compacts,
                      entry.after != after, asked_matters(entry) && entry.asked != asked,
                      !entry.is_step);
  };
  std::unique_lock lock(mutex_);
  const auto best = std::ranges::min_element(unused_, {}, unlike);
  if (best == unused_.end() || best->offers_tools != request.offers_tools) {
    ++unanswered_;
    return NoReply(400, "the recording has no reply left for this call");
  }
  const Entry entry = std::move(*best);
  unused_.erase(best);
  lock.unlock();
  WireReply reply = WriteReply(path, request, entry.reply);
  reply.plays = entry.call;
  return reply;
}

uint64_t Recording::unanswered() const {
  const std::lock_guard lock(mutex_);
  return unanswered_;
}

}  // namespace agentbox

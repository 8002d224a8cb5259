#include "session/call_sorter.h"

#include <ranges>

namespace agentbox {
namespace {

constexpr size_t kMaxConversations = 64;
// From the prompts of Claude Code, Codex, Gemini CLI and OpenCode.
constexpr std::array kCompactionWords = {"your task is to create a detailed summary of",
                                         "context checkpoint compaction", "<state_snapshot>",
                                         "anchored summary"};

}  // namespace

std::string PurposeOf(const ModelRequest& request, std::string_view subagent, bool uses_tools) {
  const auto last =
      std::ranges::find(std::views::reverse(request.messages), "user", &ModelMessage::role);
  const bool is_new = last != request.messages.rend() &&
                      std::none_of(request.messages.rbegin(), last, [](const ModelMessage& each) {
                        return each.role == "assistant";
                      });
  const std::string asked = is_new ? Lower(last->Text()) : "";
  // A task may use such words too, but it comes with tools and with nothing to sum up.
  const bool may_compact =
      request.offers_tools
          ? Has(request.messages | std::views::transform(&ModelMessage::role), "assistant")
          : uses_tools;
  if (request.compacts || subagent == "compact" ||
      (may_compact && std::ranges::any_of(kCompactionWords, [&asked](const char* words) {
         return Contains(asked, words);
       })))
    return "compaction";
  const bool suggests = Contains(asked, "[suggestion mode");
  return suggests || (uses_tools && !request.offers_tools) ? "side" : "step";
}

Hash IdentityOf(const ModelMessage& message) {
  using enum MessagePart::Kind;
  Sha256 digest;
  digest.Update(message.role);
  for (const MessagePart& part : message.parts) {
    // Agents drop these from what they send back, and Gemini CLI makes up ids.
    if (message.role == "assistant" && part.kind != kCall &&
        (part.kind != kText || part.text.empty()))
      continue;
    const std::string id = part.id.starts_with(part.name + '_') ? "" : part.id;
    const std::string input = part.input.Canonical();
    digest.Update(Cat('\0', static_cast<int>(part.kind), part.failed ? '!' : ' ', id, '\0',
                      part.name, '\0', input.size(), ' ', part.text.size(), ' '));
    digest.Update(input).Update(part.text);
  }
  return digest.Finish();
}

// The one that it only adds to; else the one whose reply it answers, since agents shorten what came
// before; else one that it starts as.
const CallSorter::Conversation* CallSorter::Find(const ModelRequest& request,
                                                 const CallPlace& place) const {
  std::optional<Hash> answered;
  for (size_t i = 0; i < place.messages.size(); ++i) {
    if (request.messages[i].role == "assistant") answered = place.messages[i];
  }
  const Conversation* best = nullptr;
  std::tuple<bool, bool, size_t> best_fit;
  for (const Conversation& each : conversations_) {
    if (each.subagent != place.subagent) continue;
    const auto shared = static_cast<size_t>(
        std::ranges::mismatch(each.messages, place.messages).in1 - each.messages.begin());
    const bool answers = answered == each.reply ||
                         (!request.after_reply.empty() && request.after_reply == each.reply_id);
    const std::tuple fit(answers, shared == each.messages.size(), shared);
    if ((answers || shared >= each.opening) && (best == nullptr || fit > best_fit)) {
      best = &each;
      best_fit = fit;
    }
  }
  return best;
}

CallPlace CallSorter::Sort(const ModelRequest& request, const std::string& subagent, bool busy) {
  uses_tools_ = uses_tools_ || request.offers_tools;
  CallPlace place{.purpose = PurposeOf(request, subagent, uses_tools_),
                  .subagent = subagent == "compact" ? "" : subagent};
  for (const ModelMessage& message : request.messages)
    place.messages.push_back(IdentityOf(message));
  if (const Conversation* known = Find(request, place)) {
    place.conversation = known->number;
    place.thread = known->thread;
    place.follows = known->call;
    place.earlier = known->messages;
    if (place.purpose == "step" && compacted_ == known->thread) compacted_.reset();
    return place;
  }
  place.conversation = ++numbers_;
  if (place.purpose != "step") return place;
  const bool called_for =
      request.offers_tools && (busy || std::ranges::any_of(conversations_, &Conversation::waits));
  if (compacted_) {
    place.thread = *compacted_;
    compacted_.reset();
  } else if (called_for || !place.subagent.empty()) {
    place.thread = ++threads_;
  }
  return place;
}

void CallSorter::Answered(uint64_t call, CallPlace& place, const ModelReply& reply) {
  const bool waits = reply.message.Holds(MessagePart::Kind::kCall);
  if (waits) place.purpose = "step";
  if (place.purpose == "compaction") compacted_ = place.thread;
  if (place.purpose != "step") return;
  size_t opening = std::max<size_t>(place.messages.size(), 1);
  std::erase_if(conversations_, [&](const Conversation& each) {
    if (each.number == place.conversation) opening = std::min(opening, each.opening);
    // A thread that starts afresh has left its earlier conversation.
    return each.number == place.conversation || (each.waits && each.thread == place.thread);
  });
  conversations_.push_front({place.conversation, place.thread, place.subagent, opening, call,
                             place.messages, IdentityOf(reply.message), reply.id, waits});
  if (conversations_.size() > kMaxConversations) conversations_.pop_back();
}

}  // namespace agentbox

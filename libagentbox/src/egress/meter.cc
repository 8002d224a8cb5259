#include "egress/meter.h"

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace agentbox {
namespace {

constexpr size_t kMaxMeteredBytes = size_t{64} << 20;
constexpr size_t kMaxModelBytes = 256;

using Count = std::optional<uint64_t>;

Count Either(const Json& first, const Json& second) {
  return first.count() ? first.count() : second.count();
}

Count Plus(const Count& count, const Count& more) {
  return count ? Count(*count + more.value_or(0)) : count;
}

Usage UsageIn(const Json& counts) {
  if (const Count prompt = counts["promptTokenCount"].count()) {
    const Count thoughts = counts["thoughtsTokenCount"].count();
    return {.input = Plus(prompt, counts["toolUsePromptTokenCount"].count()),
            .cached = counts["cachedContentTokenCount"].count(),
            .output = Plus(counts["candidatesTokenCount"].count().value_or(0), thoughts),
            .reasoning = thoughts};
  }
  if (const Count prompt = counts["prompt_tokens"].count()) {
    return {.input = prompt,
            .cached = Either(counts["prompt_tokens_details"]["cached_tokens"],
                             counts["prompt_cache_hit_tokens"]),
            .output = counts["completion_tokens"].count(),
            .reasoning = counts["completion_tokens_details"]["reasoning_tokens"].count()};
  }
  // Anthropic counts cached input apart from the rest; OpenAI counts it in.
  const Json& read = counts["cache_read_input_tokens"];
  const Count written = counts["cache_creation_input_tokens"].count();
  const Json& details = counts["output_tokens_details"];
  return {.input = Plus(Plus(counts["input_tokens"].count(), read.count()), written),
          .cached = Either(read, counts["input_tokens_details"]["cached_tokens"]),
          .cache_write = written,
          .output = counts["output_tokens"].count(),
          .reasoning = Either(details["reasoning_tokens"], details["thinking_tokens"])};
}

}  // namespace

bool IsModelCall(std::string_view path) {
  constexpr std::array kEndings = {"/responses",   "/responses/compact", "/messages",
                                   "/completions", ":generateContent",   ":streamGenerateContent"};
  return std::ranges::any_of(kEndings, [path](const char* end) { return path.ends_with(end); });
}

Meter::Meter(std::string_view path, std::string& body) {
  Json request = Json::Parse(body).value_or(Json());
  const std::string_view named = path.substr(path.rfind('/') + 1);
  model_ = Contains(named, ":") ? named.substr(0, named.find(':')) : request["model"].str();
  model_.resize(std::min(model_.size(), kMaxModelBytes));
  if (!path.ends_with("/completions") || !request["stream"].is_true() ||
      request["stream_options"]["include_usage"].is_true()) {
    return;
  }
  // Put in as text where it can be: the order of a schema's members matters to a model.
  if (Json* options = request.Find("stream_options")) {
    options->Set("include_usage", true);
    body = request.Canonical();
  } else {
    body.insert(body.find('{') + 1, R"("stream_options":{"include_usage":true},)");
  }
}

void Meter::Read(const Json& event) {
  const std::string_view type = event["type"].str();
  failed_ = failed_ || event["error"].is_object() || type == "error" || type == "response.failed";
  for (const Json* counts : {&event["usage"], &event["response"]["usage"],
                             &event["message"]["usage"], &event["usageMetadata"]}) {
    if (!counts->is_object()) continue;
    // Each figure is a running total, and a later event may give only some.
    for (const auto& [name, count] : counts->members()) {
      if (!count.is_null()) counts_.Set(name, count);
    }
    const Json::Array& candidates = event["candidates"].items();
    settled_ = type != "message_start" &&
               (candidates.empty() || candidates[0]["finishReason"].is_string());
    seen_ = UsageIn(counts_);
  }
}

void Meter::Feed(std::string_view piece) {
  if (const std::string_view text = Trim(piece); !whole_ && !text.empty())
    whole_ = text[0] == '{' || text[0] == '[';
  const bool ended = piece.empty();
  const bool whole = whole_.value_or(false);
  do {
    const size_t end = whole ? std::string_view::npos : piece.find('\n');
    if (held_.size() < kMaxMeteredBytes) held_ += piece.substr(0, end);
    if (end == std::string_view::npos && !ended) return;
    piece.remove_prefix(ended ? 0 : end + 1);
    std::string_view text = held_;
    if ((whole || Consume(text, "data:")) &&
        (Contains(text, "\"usage") || Contains(text, "\"error\""))) {
      const Json event = Json::Parse(text).value_or(Json());
      Read(event);
      for (const Json& item : event.items()) Read(item);
    }
    held_.clear();
  } while (!piece.empty());
}

std::optional<ModelCall> Meter::Take() {
  ModelCall call{.model = model_};
  bool added = false;
  for (const auto count :
       {&Usage::input, &Usage::cached, &Usage::cache_write, &Usage::output, &Usage::reasoning}) {
    const Count& seen = seen_.*count;
    Count& taken = taken_.*count;
    if (!seen) continue;
    call.usage.*count = *seen - std::min(*seen, taken.value_or(0));
    added = added || seen > taken;
    taken = std::max(seen, taken);
  }
  return added ? std::optional(call) : std::nullopt;
}

}  // namespace agentbox

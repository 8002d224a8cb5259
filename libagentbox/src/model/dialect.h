#pragma once

#include "agentbox/usage.h"
#include "base/json.h"

namespace agentbox {

// How one kind of model API is spoken: OpenAI's Chat Completions or Responses, Anthropic's
// Messages, or Gemini's.
class Dialect {
 public:
  // A POST of JSON.
  struct Request {
    std::string path;  // Beneath the provider's URL.
    Json body;
    Json headers = Json::Object();  // Besides the key and the content type.
  };
  // What one reply has said so far about its usage.
  struct Reading {
    Json counts;  // Under the provider's own names.
    Usage usage;
    bool settled = false;  // These are its last figures.
    bool failed = false;
  };

  // The one in which to ask a provider that has these paths beneath its URL.
  static const Dialect& OfProvider(const Strings& paths);
  // Null unless a POST to `path` spends tokens.
  static const Dialect* OfCall(std::string_view path);
  // Takes a whole reply, or one event of a stream. The figures' names tell the dialect, so a server
  // that answers in another than it was asked in is still counted.
  static void ReadUsage(std::string_view json, Reading& reading);

  // One prompt, for a reply that is not streamed.
  virtual Request Ask(const std::string& model, const std::string& prompt) const = 0;
  // Nothing if `reply` does not have the form of an answer.
  virtual std::optional<std::string> TextOf(const Json& reply) const = 0;

  virtual std::string ModelOf(std::string_view path, const Json& request) const;
  // Changes `body` if the reply would otherwise not give its usage. `request` is `body` parsed,
  // and is used up.
  virtual void AskForUsage(Json& /*request*/, std::string& /*body*/) const {}

 protected:
  ~Dialect() = default;
};

}  // namespace agentbox

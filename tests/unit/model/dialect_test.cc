#include "model/dialect.h"

#include "support/fixtures.h"

namespace agentbox {
namespace {

struct DialectCase {
  std::vector<std::string> paths;
  std::string request;  // Its path, headers and body.
  std::string reply;    // It says "ab", for 10 tokens in, 4 of them cached, and 5 out.
};

TEST_CASE("each dialect asks one question, and reads the answer and its usage") {
  const std::vector<DialectCase> cases = {
      {{"/responses", "/chat/completions"},
       R"(/chat/completions {} {"messages":[{"content":"q","role":"user"}],"model":"m"})",
       R"({"choices":[{"message":{"content":"ab"}}],"usage":{"prompt_tokens":10,
           "prompt_tokens_details":{"cached_tokens":4},"completion_tokens":5}})"},
      {{"/responses"},
       R"(/responses {} {"input":"q","model":"m"})",
       R"({"output":[{"type":"reasoning","content":[{"text":"hm"}]},
           {"type":"message","content":[{"text":"a"},{"text":"b"}]}],"usage":{"input_tokens":10,
           "input_tokens_details":{"cached_tokens":4},"output_tokens":5}})"},
      {{"/v1/models", "/v1/messages"},
       R"(/v1/messages {"anthropic-version":"2023-06-01"} )"
       R"({"max_tokens":4096,"messages":[{"content":"q","role":"user"}],"model":"m"})",
       R"({"content":[{"thinking":"hm"},{"text":"a"},{"text":"b"}],"usage":{"input_tokens":5,
           "cache_read_input_tokens":4,"cache_creation_input_tokens":1,"output_tokens":5}})"},
      {{"/v1*/models/*:generateContent"},
       R"(/v1beta/models/m:generateContent {} {"contents":[{"parts":[{"text":"q"}],"role":"user"}]})",
       R"({"candidates":[{"content":{"parts":[{"text":"a"},{"text":"b"}]},"finishReason":"STOP"}],
           "usageMetadata":{"promptTokenCount":10,"cachedContentTokenCount":4,
           "candidatesTokenCount":3,"thoughtsTokenCount":2}})"}};
  for (const DialectCase& one : cases) {
    CAPTURE(one.request);
    const Dialect& dialect = Dialect::OfApi(ApisAt(one.paths).at(0));
    const Dialect::Request request = dialect.Ask("m", "q");
    CHECK(Cat(request.path, ' ', request.headers.Canonical(), ' ', request.body.Canonical()) ==
          one.request);
    CHECK(Dialect::OfCall(request.path) == &dialect);
    CHECK(dialect.ModelOf(request.path, request.body) == "m");
    CHECK(dialect.TextOf(Ok(Json::Parse(one.reply))) == "ab");
    CHECK_FALSE(dialect.TextOf(Ok(Json::Parse(R"({"error":{"message":"no"}})"))).has_value());
    Dialect::Reading reading;
    Dialect::ReadUsage(one.reply, reading);
    CHECK((reading.settled && !reading.failed));
    CHECK(reading.usage.input == 10U);
    CHECK(reading.usage.cached == 4U);
    CHECK(reading.usage.output == 5U);
  }
}

TEST_CASE("a provider that admits every path is asked through Chat Completions") {
  CHECK(ApisAt({}) == Strings{"chat", "responses", "messages", "gemini"});
  CHECK(ApisAt({"/**"}) == ApisAt({}));
  CHECK(ApisAt({"/files"}).empty());
}

TEST_CASE("a model's name cannot change the path, and counting tokens is no call") {
  CHECK(Dialect::OfApi("gemini").Ask("a/b?", "q").path ==
        "/v1beta/models/a%2Fb%3F:generateContent");
  for (const char* path : {"/v1/messages/count_tokens", "/v1beta/models/m:countTokens", "/models"})
    CHECK(Dialect::OfCall(path) == nullptr);
}

}  // namespace
}  // namespace agentbox

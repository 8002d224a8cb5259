#include "model/meter.h"
#include "model/upstream.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

Meter MeterFor(std::string_view path, std::string& body) {
  const Dialect* dialect = Dialect::OfCall(path);
  REQUIRE(dialect != nullptr);
  return {*dialect, path, body};
}

TEST_CASE("a key is masked wherever the reply is split, and nothing else is held back") {
  const std::string reply = R"(a open/sesame b open\/sesame open%2Fsesame open/ses)";
  for (size_t cut = 1; cut < reply.size(); ++cut) {
    KeyMask mask("open/sesame");
    std::string seen = mask.Feed(reply.substr(0, cut));
    seen += mask.Feed(reply.substr(cut));
    CHECK(seen + mask.Feed("") == "a [SECRET] b [SECRET] [SECRET] open/ses");
  }
  CHECK(KeyMask("open/sesame").Feed("data: {}\n\n") == "data: {}\n\n");
}

TEST_CASE("a listed path has one spelling") {
  const std::vector<std::string> listed = {"/v1/responses", "/v1/models/*", "/repos/me/**"};
  for (const char* path : {"/v1/responses", "/v1/models/a-1.5", "/repos/me/a/b"})
    CHECK(IsListedPath(listed, path));
  for (const char* path :
       {"/v1/files", "/v1/responses/", "/v1/models/a/b", "/v1/models/..", "/v1/models/%2e%2e",
        "/v1/models/a\\b", "/repos/me/../you", "/repos/meme/a", "//v1/responses", "/v1/models/a;b",
        "http://a.org/v1/responses", "*"}) {
    CAPTURE(path);
    CHECK_FALSE(IsListedPath(listed, path));
  }
}

TEST_CASE("usage is read in each dialect, streamed or whole, wherever the reply is split") {
  for (
      const std::string reply :
      {R"(data: {"type":"response.created","response":{"usage":null}}
data: {"response":{"usage":{"input_tokens":10,"input_tokens_details":{"cached_tokens":4},"output_tokens":5}}})",
       R"(data:{"type":"message_start","message":{"usage":{"input_tokens":6,"cache_read_input_tokens":4,"output_tokens":1}}}
data: {"type":"message_delta","usage":{"output_tokens":5}}
)",
       R"( {"usage": {"prompt_tokens":10,
"prompt_cache_hit_tokens":4,"completion_tokens":5}})",
       R"([{"usageMetadata":{"promptTokenCount":10}},
{"usageMetadata":{"promptTokenCount":10,"cachedContentTokenCount":4,"candidatesTokenCount":3,"thoughtsTokenCount":2}}])"}) {
    for (size_t cut = 1; cut < reply.size(); ++cut) {
      std::string body = R"({"model":"m"})";
      Meter meter = MeterFor("/v1/messages", body);
      for (const std::string& piece : {reply.substr(0, cut), reply.substr(cut), std::string()})
        meter.Feed(piece);
      const ModelCall call = meter.Take().value_or(ModelCall());
      REQUIRE(Cat(call.model, call.usage.input.value_or(0), ' ', call.usage.cached.value_or(0), ' ',
                  call.usage.output.value_or(0)) == "m10 4 5");
      REQUIRE_FALSE(meter.Take().has_value());
    }
  }
}

TEST_CASE("a chat stream is asked for its usage, and what a model writes is not taken for it") {
  std::string body = R"({"z":1,"stream":true})";
  Meter meter = MeterFor("/v1/chat/completions", body);
  CHECK(body == R"({"stream_options":{"include_usage":true},"z":1,"stream":true})");
  meter.Feed(
      R"(data: {"choices":[{"delta":{"content":"\"usage\"","usage":{"prompt_tokens":1}}}]})");
  meter.Feed("");
  CHECK(meter.silent());
  body = R"({"stream":true,"stream_options":{"include_usage":false}})";
  MeterFor("/v1/chat/completions", body);
  CHECK(Contains(body, R"("include_usage":true)"));
}

}  // namespace
}  // namespace agentbox

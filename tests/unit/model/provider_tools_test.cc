#include "model/provider_tools.h"

#include <random>

#include "base/encoding.h"
#include "model/meter.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

// What is sent on where only ok.test is allowed, or "refused".
std::string Screened(std::string body, const Strings& granted = {}) {
  const ProviderToolRules rules{granted,
                                [](const std::string& host, uint16_t) { return host == "ok.test"; },
                                [](const ProviderToolUse&) {}};
  return ScreenProviderTools(body, rules).ok() ? body : "refused";
}

TEST_CASE(
    "a provider's tools that reach the network are taken out, and the rest stays as written") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"z": 1.0, "tools": [{"type":"web_search"}, {"type":"function","b":1e30, "a":2}]})",
       R"({"z":1.0,"tools":[{"type":"function","b":1e30, "a":2}]})"},
      {R"({"tools":[{"type":"web_search_preview"}],"tool_choice":"auto","model":"m"})",
       R"({"model":"m"})"},
      {R"({"\u0074ools":[{"type":"next_years_tool"}]})", "{}"},
      {R"({"input":[{"tools":[{"type":"namespace","tools":[{"type":"mcp","connector_id":"c"},{"type":"custom"}]}]}]})",
       R"({"input":[{"tools":[{"type":"namespace","tools":[{"type":"custom"}]}]}]})"},
      {R"({"tools":[{"type":"mcp","server_url":"https://ok.test@no.test"}]})", "{}"},
      {R"({"tools":[{"type":"shell","environment":{"network_policy":{"allowed_domains":["no.test"]}}}]})",
       "{}"},
      {R"({"tools":[{"type":"web_fetch_20250910","allowed_domains":["ok.test","no.test"]}]})",
       "{}"},
      {R"({"mcp_servers":[{"name":"a","url":"https://no.test"}],"tools":[{"type":"mcp_toolset","mcp_server_name":"a"}]})",
       "{}"},
      {R"({"web_search_options":{},"plugins":[{"id":"web"}]})", R"({"plugins":[]})"},
      {R"({"contents":[],"tools":[{"google_search":{},"functionDeclarations":[]}]})",
       R"({"contents":[],"tools":[{"functionDeclarations":[]}]})"},
  };
  for (const auto& [request, sent] : cases) CHECK(Screened(request) == sent);
}

TEST_CASE("a request that needs such a tool, or has the provider fetch a URL, is refused") {
  for (
      const char* request : {
          R"({"contents":[],"tools":{"urlContext":{}}})",
          R"({"tools":[{"type":"web_search_20250305","name":"s"},{"name":"f"}],"tool_choice":{"type":"tool","name":"s"}})",
          R"({"model":"a/b:online"})",
          R"({"input":[{"content":[{"type":"input_image","image_url":"HTTPS://no.test/?leak"}]}]})",
          R"({"messages":[{"content":[{"image_url":{"url":"https://no.test"}}]}]})",
          R"({"messages":[{"content":[{"content":[{"source":{"type":"url","url":"https://no.test"}}]}]}]})",
          R"({"contents":[{"parts":[{"file_data":{"file_uri":"https://no.test"}}]}]})",
          R"({"tools":[],"tools":[{"type":"web_search"}]})",
      }) {
    CAPTURE(request);
    CHECK(Screened(request) == "refused");
  }
}

TEST_CASE("what stays in the box, names allowed hosts or is granted passes untouched") {
  for (
      const char* request : {
          R"({"tools": [{"name":"web_search","input_schema":{}}, {"type":"bash_20250124"}, {"type":"shell"}]})",
          R"({"tools": [{"type":"web_fetch_20250910","allowed_domains":["ok.test/docs"]}]})",
          R"({"mcp_servers": [{"name":"a","url":"https://ok.test"}],"tools":[{"type":"mcp_toolset","mcp_server_name":"a"}]})",
          R"({"messages": [{"content":[{"type":"tool_use","input":{"image_url":"https://no.test"}}]}]})",
          R"({"input": [{"content":[{"image_url":"data:image/png;base64,AA"},{"text":"https://no.test"}]}]})",
      }) {
    CHECK(Screened(request) == request);
  }
  const std::string search = R"({"contents": [],"tools":[{"googleSearch":{}}]})";
  CHECK(Screened(search, {"web_search"}) == search);
  CHECK(Screened(search, {"web_fetch"}) == "refused");
}

// A random value, and the same without the parts that it adds to `cuts`.
std::pair<Json, Json> RandomlyCut(std::mt19937& random, const Strings& path,
                                  std::vector<Strings>& cuts) {
  const std::vector<Json> leaves = {Json(),     true,          -1.5e-9,       "",
                                    "\\\"}],:", Json::Array(), Json::Object()};
  if (path.size() > 3 || (!path.empty() && random() % 3 == 0)) {
    const Json& leaf = leaves[random() % leaves.size()];
    return {leaf, leaf};
  }
  const bool object = random() % 2 == 0;
  Json whole = object ? Json::Object() : Json(Json::Array());
  Json left = whole;
  for (size_t i = 0, size = random() % 5; i < size; ++i) {
    Strings below = path;
    below.push_back(object ? Cat('"', i) : Cat(i));
    const auto [value, rest] = RandomlyCut(random, below, cuts);
    object ? whole.Set(below.back(), value) : whole.Push(value);
    if (random() % 4 == 0) {
      cuts.push_back(below);
    } else {
      object ? left.Set(below.back(), rest) : left.Push(rest);
    }
  }
  return {whole, left};
}

TEST_CASE("cutting parts out of a JSON text equals leaving them out of the value") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::vector<Strings> cuts;
    const auto [whole, left] = RandomlyCut(random, {}, cuts);
    const std::string text = ReplaceAll(whole.Canonical(), "[", seed % 2 == 0 ? "[" : " [\n");
    CAPTURE(text);
    REQUIRE(Ok(Json::Parse(WithoutJsonParts(text, cuts))) == left);
  }
}

Meter Fed(std::string_view path, std::string_view reply, size_t cut) {
  std::string body = "{}";
  Meter meter(*Dialect::OfCall(path), path, body);
  for (const std::string_view piece : {reply.substr(0, cut), reply.substr(cut), std::string_view()})
    meter.Feed(piece);
  return meter;
}

TEST_CASE("each use of a provider's tool is found once, wherever the reply is split") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"(data: {"type":"response.output_item.done","item":{"type":"mcp_call","server_label":"s","name":"n"}}
data: {"type":"response.completed","response":{"output":[{"type":"mcp_call"}]}})",
       "mcp s n"},
      {R"(data: {"type":"content_block_start","content_block":{"type":"server_tool_use","name":"web_fetch","input":{}}}
data: {"delta":{"partial_json":"{\"url\":"}}
data: {"delta":{"partial_json":"\"u\"}"}}
data: {"type":"content_block_stop"})",
       R"(web_fetch {"url":"u"})"},
      {R"([{"candidates":[{"groundingMetadata":{"webSearchQueries":["q"]}}]},
{"candidates":[{"groundingMetadata":{"webSearchQueries":["q"]}}]}])",
       "web_search q"},
  };
  for (const auto& [reply, use] : cases) {
    for (size_t cut = 1; cut < reply.size(); ++cut) {
      const std::vector<ProviderToolUse> uses =
          Fed("/responses", reply, cut).tool_uses().Take(true);
      REQUIRE(uses.size() == 1);
      REQUIRE(Cat(uses[0].tool, ' ', uses[0].detail) == use);
    }
  }
}

TEST_CASE("usage is read from Bedrock's frames, and OpenAI's cache writes are counted") {
  std::string frames;
  for (const char* event : {R"({"type":"message_start","message":{"usage":{"input_tokens":10}}})",
                            R"({"usage":{"output_tokens":5}})"}) {
    const std::string payload = Json::Object({{"bytes", ToBase64(event)}}).Canonical();
    Append(frames, std::string(3, '\0'), static_cast<char>(payload.size() + 18),
           std::string(3, '\0'), "\2crc.hh", payload, "crc.");
  }
  for (size_t cut = 1; cut < frames.size(); ++cut) {
    const ModelCall call =
        Fed("/model/a%3A0/invoke-with-response-stream", frames, cut).Take().value_or(ModelCall());
    REQUIRE(Cat(call.model, ' ', call.usage.input.value_or(0), ' ',
                call.usage.output.value_or(0)) == "a:0 10 5");
  }
  for (const char* reply :
       {R"({"usage":{"input_tokens":10,"input_tokens_details":{"cache_write_tokens":4}}})",
        R"({"usage":{"prompt_tokens":10,"prompt_tokens_details":{"cache_write_tokens":4}}})"}) {
    const Usage usage = Fed("/responses", reply, 1).Take().value_or(ModelCall()).usage;
    CHECK((usage.input == 10U && usage.cache_write == 4U));
  }
}

}  // namespace
}  // namespace agentbox

#include "model/message.h"

#include <random>

#include "model/tool_call.h"
#include "session/call_sorter.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

constexpr std::array kCallPaths = {"/v1/messages", "/v1/responses", "/v1/chat/completions",
                                   "/v1beta/models/m:streamGenerateContent"};

ModelReply RandomReply(std::mt19937& chance) {
  constexpr std::array kWords = {"a", " \"b\"", "\n\ndata: c", "é", "\\", "[DONE]"};
  const auto text = [&] {
    return Cat('t', kWords[chance() % kWords.size()], kWords[chance() % kWords.size()]);
  };
  ModelReply reply{
      .id = "reply_1", .stop = "stop", .usage = {.input = chance() % 1000, .output = 7}};
  if (chance() % 2 == 0) reply.message.parts.push_back({MessagePart::Kind::kThought, text()});
  reply.message.parts.push_back({.text = text()});
  for (size_t count = chance() % 3; count > 0; --count) {
    reply.message.parts.push_back({MessagePart::Kind::kCall, "", Cat("call_", count), "run",
                                   Json::Object({{"command", text()}}), false,
                                   Json::Object({{"type", "function_call"}, {"arguments", {}}})});
  }
  return reply;
}

TEST_CASE("a reply that is written in any dialect reads as itself, and no part of it as whole") {
  std::mt19937 chance(21);
  for (int round = 0; round < 50; ++round) {
    const ModelReply reply = RandomReply(chance);
    for (const char* path : kCallPaths) {
      const std::string body = WriteReply(path, {.streams = round % 2 == 0}, reply).body;
      CAPTURE(body);
      const ModelReply read = ModelReply::Read(path, body);
      CHECK(read.whole);
      CHECK(IdentityOf(read.message) == IdentityOf(reply.message));
      CHECK(read.message.Text(MessagePart::Kind::kThought) ==
            reply.message.Text(MessagePart::Kind::kThought));
      CHECK(std::tuple(read.id, read.usage.input, read.usage.output) ==
            std::tuple(reply.id, reply.usage.input, reply.usage.output));
      CHECK_FALSE(ModelReply::Read(path, body.substr(0, body.size() / 3)).whole);
    }
  }
}

TEST_CASE("the same conversation reads the same in each dialect") {
  const std::array bodies = {
      R"({"system":"S","tools":[{"name":"run"}],"messages":[{"role":"user","content":"U"},
          {"role":"assistant","content":[{"type":"thinking","thinking":"T","signature":"x"},{"type":"text","text":"A"},
           {"type":"tool_use","id":"c1","name":"run","input":{"a":1}}]},
          {"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"R"}]}]}]})",
      R"({"instructions":"S","tools":[{"name":"run"}],"input":[{"role":"user","content":"U"},
          {"type":"message","role":"assistant","content":[{"type":"output_text","text":"A"}]},
          {"type":"function_call","call_id":"c1","name":"run","arguments":"{\"a\": 1}"},
          {"type":"function_call_output","call_id":"c1","output":"R"}]})",
      R"({"tools":[{"name":"run"}],"messages":[{"role":"system","content":"S"},{"role":"user","content":"U"},
          {"role":"assistant","content":"A","tool_calls":[{"id":"c1","function":{"name":"run","arguments":"{\"a\":1}"}}]},
          {"role":"tool","tool_call_id":"c1","content":"R"}]})",
      R"({"systemInstruction":{"parts":[{"text":"S"}]},"tools":[{"name":"run"}],"contents":[{"role":"user","parts":[{"text":"U"}]},
          {"role":"model","parts":[{"text":"A"},{"functionCall":{"id":"c1","name":"run","args":{"a":1}}}]},
          {"role":"user","parts":[{"functionResponse":{"id":"c1","name":"run","response":{"output":"R"}}}]}]})"};
  const ModelMessage said{
      "assistant",
      {{.text = "A"}, {MessagePart::Kind::kCall, "", "c1", "run", Json::Object({{"a", 1}})}}};
  for (size_t i = 0; i < bodies.size(); ++i) {
    CAPTURE(kCallPaths[i]);
    const ModelRequest request =
        ModelRequest::Read(kCallPaths[i], bodies[i]).value_or(ModelRequest());
    REQUIRE(request.messages.size() == 3);
    CHECK(request.offers_tools);
    CHECK(request.preamble.back().Text() == "S");
    CHECK(IdentityOf(request.messages[1]) == IdentityOf(said));
    CHECK(request.messages[2].Text(MessagePart::Kind::kResult) == "R");
    CHECK(request.messages[2].parts[0].id == "c1");
  }
}

TEST_CASE("calls that a server streams under one index stay apart") {
  std::string body;
  for (const char* call :
       {R"({"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":"}})",
        R"({"index":0,"id":"a","function":{"arguments":"1}"}})",
        R"({"index":0,"id":"b","function":{"name":"f","arguments":"{\"n\":2}"}})"})
    Append(body, R"(data: {"choices":[{"delta":{"tool_calls":[)", call, "]}}]}\n\n");
  const std::vector<MessagePart> parts =
      ModelReply::Read(kCallPaths[2], body + "data: [DONE]\n\n").message.parts;
  REQUIRE(parts.size() == 2);
  CHECK(Cat(parts[0].id, InputOfCall(parts[0]), parts[1].id, InputOfCall(parts[1])) ==
        R"(a{"n":1}b{"n":2})");
}

TEST_CASE("a picture and sealed reasoning are not kept") {
  ModelMessage message{"assistant"};
  ReadResponsesItem(Json::Object({{"type", "reasoning"}, {"encrypted_content", "sealed"}}),
                    message);
  ReadGeminiPart(Json::Object({{"inlineData", Json::Object({{"data", "pixels"}})}}), message);
  ReadMessagesBlock(Json::Object({{"type", "redacted_thinking"}, {"data", "sealed"}}), message);
  for (const MessagePart& part : message.parts) {
    CHECK_FALSE(Contains(part.text + part.wire.Canonical(), "sealed"));
    CHECK_FALSE(Contains(part.text + part.wire.Canonical(), "pixels"));
  }
}

TEST_CASE("a tool call explains the files that it could have changed") {
  const auto shell = [](const char* command) {
    return MessagePart{.name = "Bash", .input = Json::Object({{"command", command}})};
  };
  for (const char* command :
       {"make", "echo 1 > src/a.c", "sed -i s/a/b/ src/*.c", "git checkout .", "cat $(./x)",
        "ls | xargs rm", "for f in x; do tee $f; done", "rm -r src"}) {
    CAPTURE(command);
    CHECK(MayChangeFile(shell(command), "src/a.c"));
  }
  for (const char* command :
       {"cat src/a.c", "echo 1 > b.c", "git diff | head", "cd src && ls *", "sleep 1"}) {
    CAPTURE(command);
    CHECK_FALSE(MayChangeFile(shell(command), "src/a.c"));
  }
  const Json input = Json::Object({{"file_path", "/workspace/src/a.c"}});
  CHECK(MayChangeFile({.name = "Edit", .input = input}, "src/a.c"));
  CHECK_FALSE(MayChangeFile({.name = "Edit", .input = input}, "b.c"));
  CHECK_FALSE(MayChangeFile({.name = "Read", .input = input}, "src/a.c"));
  CHECK(MayChangeFile({.name = "mcp__x__format", .input = input}, "b.c"));
  CHECK(CommandOfCall({.name = "exec",
                       .input = R"(await tools.exec_command({cmd: "ls \"a\""}))"}) == "ls \"a\"");
  CHECK(CommandOfCall({.name = "exec", .input = "tools.exec_command("}).empty());
}

}  // namespace
}  // namespace agentbox

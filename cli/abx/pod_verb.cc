#include <unistd.h>

#include <array>

#include "agentbox/text.h"
#include "console.h"
#include "slot_verbs.h"

namespace abx {
namespace {

using agentbox::PodResource;
using agentbox::Pods;

agentbox::PodCondition Condition(const Call& call) {
  // An unset variable in a script must not make the write unconditional.
  const std::string tag = call.arguments.Get("if-match");
  return {.if_match = call.arguments.Has("if-match") && tag.empty() ? "\"\"" : tag,
          .if_absent = call.arguments.Has("if-absent")};
}

Exit Written(const Call& call, const PodResource& resource) {
  return Print((call.arguments.json() ? resource.ToJson() : resource.urn) + '\n');
}

Exit WriteResource(const Call& call) {
  std::string body = call.At(1);
  if (call.arguments.Has("file") && call.values.size() > 1)
    return Fail(kUsage, "give TEXT or --file, not both");
  if (call.At(1, "-") == "-" && !call.At(0).ends_with('/')) {
    const std::string file = call.arguments.Get("file", "-");
    ABX_LET(body, agentbox::ReadBinaryFile(file == "-" ? "/dev/stdin" : file, Pods::kMaxBodyBytes));
  }
  ABX_LET(const PodResource stored,
          call.slots.pods().Write(call.At(0), body, call.arguments.Get("content-type"),
                                  Condition(call)));
  if (stored.body != body) Warn("part of the body was redacted");
  return Written(call, stored);
}

Exit Patch(const Call& call) {
  ABX_LET(const std::string patch, call.TextAt(1, Pods::kMaxBodyBytes));
  ABX_LET(const PodResource stored, call.slots.pods().Patch(call.At(0), patch, Condition(call)));
  return Written(call, stored);
}

Exit Read(const Call& call) {
  ABX_LET(const PodResource resource,
          call.slots.pods().Read(call.At(0), call.arguments.Get("version")));
  if (call.arguments.json()) {
    const std::string facts = resource.ToJson();
    return Print(
        Text("{\"body\":", agentbox::QuoteJson(resource.body), ',', facts.substr(1), '\n'));
  }
  ABX_TRY(WriteForeign(STDOUT_FILENO, resource.body));
  return kSuccess;
}

Exit ListPod(const Call& call) {
  ABX_LET(std::vector<std::string> paths, call.slots.pods().List(call.At(0, "/")));
  return PrintNames(call.arguments, std::move(paths));
}

Exit DeleteFromPod(const Call& call) {
  ABX_TRY(call.slots.pods().Delete(call.At(0), Condition(call)));
  return Print(call.arguments.json() ? JsonObject({{"deleted", "true"}}) : "");
}

Exit History(const Call& call) {
  ABX_LET(const std::vector<agentbox::PodVersion> versions, call.slots.pods().History(call.At(0)));
  std::vector<std::string> rows;
  for (const agentbox::PodVersion& version : versions) {
    rows.push_back(
        call.arguments.json()
            ? version.ToJson()
            : Text(version.version.substr(0, 12),
                   absl::FormatTime("  %Y-%m-%d %H:%M:%S  ", version.time, absl::LocalTimeZone()),
                   version.deleted ? "deleted  " : "written  ", OneLine(version.agent), '\n'));
  }
  return Print(call.arguments.json() ? JsonArray(rows) : Joined(rows, ""));
}

constexpr auto kPodActions = std::to_array<Action>({{"write", "PATH [TEXT]", WriteResource, "put"},
                                                    {"read", "PATH", Read, "get"},
                                                    {"patch", "PATH [JSON-PATCH]", Patch},
                                                    {"list", "[CONTAINER]", ListPod, "ls"},
                                                    {"delete", "PATH", DeleteFromPod, "rm"},
                                                    {"history", "PATH", History}});

}  // namespace

Verb PodVerb() {
  static const std::string synopsis = Synopsis(kPodActions);
  return {.name = "pod",
          .summary = "Keep documents by path, with their history",
          .example = "abx pod write /notes/plan.md --file plan.md",
          .options = {{"action", "ACTION", synopsis, Option::Count::kRequired},
                      {"--file", "FILE", "What to write (default: TEXT, or else standard input)"},
                      {"--content-type", "TYPE", "Its content type (default: a guess)"},
                      {"--if-match", "ETAG", "Change it only if it still has this ETag"},
                      {"--if-absent", "", "Write it only if it is not there"},
                      {"--version", "VERSION", "Read a version that the history lists"}},
          .run = [](const Arguments& arguments) { return Perform("pod", kPodActions, arguments); }};
}

}  // namespace abx

// Nostr events, messages and decisions, and anchors.

#include <unistd.h>

#include "agentbox/text.h"
#include "console.h"
#include "open.h"

namespace abx {
namespace {

using agentbox::JsonMember;
using agentbox::Mesh;

absl::StatusOr<absl::Duration> Patience(const Arguments& arguments) {
  return agentbox::ParseDuration(arguments.Get("timeout", "10s"));
}

Exit Sent(const Arguments& arguments, const Mesh& mesh, const absl::StatusOr<std::string>& event) {
  ABX_TRY(event.status());
  if (const absl::Status synced = mesh.Sync(absl::Seconds(3)); !synced.ok())
    Warn(Text(synced.message(), "; it stays in the outbox for abxd or `abx mesh sync`"));
  return Print((arguments.json() ? *event : JsonMember(*event, "id")) + '\n');
}

Exit Publish(const Arguments& arguments, const Mesh& mesh, const std::string& content) {
  const absl::StatusOr<uint64_t> kind = NumberOption(arguments, "kind", 1);
  if (!kind.ok() || *kind > UINT16_MAX) return Fail(kUsage, "--kind takes a number up to 65535");
  agentbox::NostrDraft draft{static_cast<uint16_t>(*kind), content};
  for (const std::string& tag : arguments.All("tag")) {
    const size_t equals = tag.find('=');
    if (equals == std::string::npos) return Fail(kUsage, "--tag takes NAME=VALUE");
    draft.tags.push_back({tag.substr(0, equals), tag.substr(equals + 1)});
  }
  return Sent(arguments, mesh, mesh.Publish(draft));
}

Exit ShowEvents(const Arguments& arguments, const Mesh& mesh, const std::string& filter) {
  ABX_LET(const std::vector<std::string> events, mesh.Query(filter));
  std::string out;
  for (const std::string& event : events) {
    out += arguments.json() ? event + '\n'
                            : Text(JsonMember(event, "id").substr(0, 12), "  ",
                                   Padded(JsonMember(event, "kind"), 7),
                                   JsonMember(event, "pubkey").substr(0, 12), "  ",
                                   OneLine(JsonMember(event, "content"), 1 << 17), '\n');
  }
  return Print(out);
}

Exit ShowMessages(const Arguments& arguments, const Mesh& mesh) {
  ABX_LET(const std::vector<agentbox::MeshMessage> messages, mesh.Messages());
  std::string out;
  for (const auto& [id, sender, time, text] : messages) {
    using agentbox::QuoteJson;
    const std::string when = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
    out += arguments.json() ? JsonObject({{"id", QuoteJson(id)},
                                          {"sender", QuoteJson(sender)},
                                          {"time", QuoteJson(when)},
                                          {"text", QuoteJson(text)}})
                            : Text(when, "  ", sender, "\n  ", OneLine(text, 1 << 17), '\n');
  }
  return Print(out);
}

Exit UseMesh(const Arguments& arguments) {
  const std::string action = arguments.Get("action");
  const std::vector<std::string> values = arguments.All("value");
  const auto is = [&](std::string_view name, size_t count) {
    return action == name && values.size() == count;
  };
  ABX_LET(const agentbox::Runtime runtime, OpenTrusted(arguments));
  const Mesh mesh = runtime.mesh();
  if (is("publish", 1)) return Publish(arguments, mesh, values[0]);
  if (is("send", 2)) return Sent(arguments, mesh, mesh.Send(values[0], values[1]));
  if (is("approve", 1) || is("reject", 1))
    return Sent(arguments, mesh,
                mesh.Decide(values[0], action == "approve", arguments.Get("reason")));
  if (is("events", 0) || is("events", 1))
    return ShowEvents(arguments, mesh, arguments.Get("value", "{}"));
  if (is("messages", 0)) return ShowMessages(arguments, mesh);
  if (is("requests", 0))
    return ShowEvents(
        arguments, mesh,
        Text(R"({"kinds":[31402],"#p":[")", runtime.identity().public_key().hex(), "\"]}"));
  if (!is("sync", 0))
    return Fail(kUsage, "that is no action, or not what it takes; see `abx mesh --help`");
  ABX_LET(const absl::Duration patience, Patience(arguments));
  ABX_TRY(mesh.Sync(patience));
  return kSuccess;
}

Exit UseTrail(const Mesh& mesh, const std::string& action) {
  if (action == "keys") {
    ABX_LET(const std::vector<std::string> descriptors, mesh.RevealTrailKeys());
    Warn("whoever has these can spend the marks' coins");
    return Print(Joined(descriptors, "\n") + '\n');
  }
  if (action != "mark" && action != "show" && action != "verify")
    return Fail(kUsage, "--trail takes mark, show, verify or keys");
  if (action != "verify") {
    ABX_LET(const std::string trail, action == "mark" ? mesh.Mark() : mesh.Trail());
    if (action == "mark") Note("Fund the last mark's address from your own wallet.\n");
    return Print(trail + '\n');
  }
  ABX_LET(const std::string trail, mesh.VerifyTrail());
  const std::string verdict = JsonMember(trail, "verdict");
  return Print(trail + '\n',
               verdict == "verified" || verdict == "confirmed" ? kSuccess : kNegative);
}

Exit Anchor(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenTrusted(arguments));
  if (arguments.Has("trail")) return UseTrail(runtime.mesh(), arguments.Get("trail"));
  ABX_LET(const absl::Duration patience, Patience(arguments));
  ABX_LET(const std::vector<agentbox::Testimony> testimonies,
          runtime.mesh().Anchor(arguments.Get("run"), patience));
  if (testimonies.empty())
    Warn("the checkpoint is published, but mesh.witnesses names no one to countersign it");
  int status = kSuccess;
  std::string events;
  for (const auto& [witness, stream, said, event] : testimonies) {
    Note(Text(Padded(said, 11), Padded(stream, 14), witness, '\n'));
    if (said != "witnessed") status = kNegative;
    if (!event.empty()) events += event + '\n';
  }
  return Print(arguments.json() ? events : "", status);
}

}  // namespace

std::vector<Verb> MeshVerbs() {
  using enum Option::Count;
  const Option timeout = {"--timeout", "TIME", "How long to wait for peers (default: 10s)"};
  return {{.name = "mesh",
           .summary = "Publish and read Nostr events, send messages, and decide others' cards",
           .example = R"(abx mesh send did:nostr:... "The build is green")",
           .options = {{"action", "ACTION",
                        "sync, publish CONTENT, events [FILTER], send KEY TEXT, messages, "
                        "requests, approve ID or reject ID",
                        kRequired},
                       {"value", "VALUE", "What the action takes", kMany},
                       {"--kind", "N", "The kind of event to publish (default: 1)"},
                       {"--tag", "NAME=VALUE", "A tag for it; may be repeated", kMany},
                       {"--reason", "TEXT", "Words to go with a decision"},
                       timeout,
                       kJson,
                       kTrust},
           .run = UseMesh},
          {.name = "anchor",
           .summary = "Have witnesses countersign the journal, or mark it on a block-trail",
           .example = "abx anchor last --json > countersigned.jsonl",
           .options = {{"run", "RUN", "A run to have countersigned too, for its receipt"},
                       {"--trail", "ACTION",
                        "mark, show, verify or keys; each but the last prints JSON"},
                       timeout,
                       {"--json", "", "Print the witnesses' signed answers, one a line"},
                       kTrust},
           .run = Anchor},
          PayVerb()};
}

}  // namespace abx

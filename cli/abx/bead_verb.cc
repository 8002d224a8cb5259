#include <algorithm>
#include <array>

#include "console.h"
#include "slot_verbs.h"

namespace abx {
namespace {

using agentbox::Bead;

// The last 12 digits stand for the owner's own beads.
std::string ShortId(const Call& call, const std::string& id) {
  return id.starts_with(Text("urn:agentbox:bead:", call.owner, ':')) ? id.substr(id.size() - 12)
                                                                     : OneLine(id);
}

std::string Row(const Call& call, const Bead& bead) {
  constexpr std::array kStatuses = {"open", "claimed", "closed"};
  return Text(ShortId(call, bead.id), "  ", Padded(kStatuses[static_cast<size_t>(bead.status)], 9),
              Padded(Text('p', bead.priority), 4), OneLine(bead.title), '\n');
}

Exit Changed(const Call& call, const absl::StatusOr<Bead>& bead) {
  ABX_TRY(bead.status());
  return Print(call.arguments.json() ? bead->ToJson() + '\n' : Row(call, *bead));
}

Exit Create(const Call& call) {
  ABX_LET(const uint64_t priority, NumberOption(call.arguments, "priority", 1));
  ABX_LET(const Bead bead, call.slots.beads().Create({.title = call.At(0),
                                                      .parent = call.arguments.Get("parent"),
                                                      .priority = static_cast<uint32_t>(
                                                          std::min<uint64_t>(priority, UINT32_MAX)),
                                                      .tags = call.arguments.Get("tags", "{}"),
                                                      .actor = call.arguments.Get("actor")}));
  return Print((call.arguments.json() ? bead.ToJson() : OneLine(bead.id)) + '\n');
}

Exit Show(const Call& call) {
  ABX_LET(const Bead bead, call.slots.beads().Show(call.At(0)));
  if (call.arguments.json()) return Changed(call, bead);
  std::string out = Row(call, bead) + Text("  URN       ", OneLine(bead.id), '\n');
  if (!bead.parent.empty()) out += Text("  Parent    ", ShortId(call, bead.parent), '\n');
  if (!bead.actor.empty()) out += Text("  Actor     ", OneLine(bead.actor), '\n');
  for (const std::string& blocker : bead.blockers)
    out += Text("  After     ", ShortId(call, blocker), '\n');
  return Print(bead.tags == "{}" ? out : Text(out, "  Tags      ", OneLine(bead.tags), '\n'));
}

Exit Rows(const Call& call, const absl::StatusOr<std::vector<Bead>>& beads, std::string_view none) {
  ABX_TRY(beads.status());
  std::vector<std::string> rows;
  for (const Bead& bead : *beads)
    rows.push_back(call.arguments.json() ? bead.ToJson() : Row(call, bead));
  if (rows.empty() && !call.arguments.json()) Note(none);
  return Print(call.arguments.json() ? JsonArray(rows) : Joined(rows, ""));
}

Exit ListBeads(const Call& call) {
  return Rows(call, call.slots.beads().List(call.arguments.Get("parent")),
              "No bead is left to close.\n");
}

Exit Ready(const Call& call) {
  return Rows(call, call.slots.beads().Ready(call.arguments.Get("parent")), "No bead is ready.\n");
}

Exit Claim(const Call& call) {
  return Changed(call,
                 call.slots.beads().Claim(call.At(0), call.At(1, call.arguments.Get("actor"))));
}

Exit Close(const Call& call) {
  return Changed(call, call.slots.beads().Close(call.At(0), call.At(1, "done")));
}
Exit Depend(const Call& call) {
  return Changed(call, call.slots.beads().Depend(call.At(0), call.At(1)));
}

constexpr auto kBeadActions = std::to_array<Action>({{"create", "TITLE", Create},
                                                     {"list", "", ListBeads, "ls"},
                                                     {"ready", "", Ready},
                                                     {"show", "ID", Show},
                                                     {"claim", "ID [ACTOR]", Claim},
                                                     {"close", "ID [OUTCOME]", Close},
                                                     {"depend", "ID BLOCKER", Depend}});

}  // namespace

Verb BeadVerb() {
  static const std::string synopsis = Synopsis(kBeadActions);
  return {
      .name = "bead",
      .summary = "Track work items, and claim those that are ready",
      .example = R"(abx bead create "Fix the parser")",
      .options = {{"action", "ACTION", synopsis, Option::Count::kRequired},
                  {"--parent", "ID", "The epic to create it in, or whose children to list"},
                  {"--priority", "N", "Lower comes first (default: 1)"},
                  {"--tags", "JSON", "An object of tags"},
                  {"--actor", "NAME", "Who claims it (default: your DID)"}},
      .run = [](const Arguments& arguments) { return Perform("bead", kBeadActions, arguments); }};
}

}  // namespace abx

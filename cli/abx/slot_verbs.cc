#include "slot_verbs.h"

#include <unistd.h>

#include <algorithm>

#include "agentbox/text.h"
#include "console.h"
#include "open.h"

namespace abx {

absl::StatusOr<std::string> Call::TextAt(size_t index, size_t max_bytes) const {
  if (index >= values.size() && IsTerminal(STDIN_FILENO))
    Note("Reading standard input; end with Ctrl-D.\n");
  return At(index, "-") == "-" ? agentbox::ReadTextFile("/dev/stdin", max_bytes) : At(index);
}

std::string Synopsis(std::span<const Action> actions) {
  std::vector<std::string> forms;
  for (const Action& action : actions)
    forms.push_back(Text(action.name, action.values.empty() ? "" : " ", action.values));
  return Joined(forms, " | ");
}

Exit Perform(std::string_view verb, std::span<const Action> actions, const Arguments& arguments) {
  const std::string name = arguments.Get("action");
  const auto action = std::ranges::find_if(actions, [&name](const Action& each) {
    return !name.empty() && (each.name == name || each.alias == name);
  });
  if (action == actions.end())
    return Fail(kUsage, Text("use `abx ", verb, "` with one of: ", Synopsis(actions)));
  std::vector<std::string> values = arguments.All("value");
  values.insert(values.end(), arguments.rest.begin(), arguments.rest.end());
  const std::string_view form = action->values;
  const auto most = static_cast<size_t>(form.empty() ? 0 : std::ranges::count(form, ' ') + 1);
  if (values.size() < most - static_cast<size_t>(std::ranges::count(form, '[')) ||
      (values.size() > most && !form.ends_with("..."))) {
    return Fail(kUsage, Text("the form is: abx ", verb, ' ', Synopsis({action, 1})));
  }
  ABX_LET(const agentbox::Runtime runtime, OpenTrusted(arguments));
  const absl::StatusOr<agentbox::Slots> slots =
      arguments.Has("scope") ? runtime.slots().InScope(arguments.Get("scope")) : runtime.slots();
  if (!slots.ok()) return Fail(kUsage, slots.status());
  const Exit exit =
      action->run({arguments, *slots, runtime.identity().public_key().hex(), std::move(values)});
  return absl::IsNotFound(exit.status()) && !IsBrokenPipe(exit.status())
             ? Fail(kNegative, exit.status())
             : exit;
}

Exit PrintNames(const Arguments& arguments, std::vector<std::string> names) {
  for (std::string& name : names)
    name = arguments.json() ? agentbox::QuoteJson(name) : agentbox::EscapeForTerminal(name) + '\n';
  return Print(arguments.json() ? JsonArray(names) : Joined(names, ""));
}

std::vector<Verb> SlotVerbs() {
  std::vector<Verb> verbs = {MemoryVerb(), PodVerb(), BeadVerb(), EventVerb(), CredentialVerb()};
  for (Verb& verb : verbs) {
    verb.options.insert(
        verb.options.begin() + 1,
        {"value", "VALUE", "The action's values; after -- they may start with a dash",
         Option::Count::kMany});
    if (verb.name != "credential")
      verb.options.push_back(
          {"--scope", "SCOPE", "Use only this scope: shared, a name, or a project's path"});
    verb.options.insert(verb.options.end(), {kTrust, kJson});
    verb.rest = Verb::Rest::kAfterDashes;
  }
  return verbs;
}

}  // namespace abx

#pragma once

// What the verbs of the slots have in common. Each takes an action, and its values by position.

#include <optional>
#include <span>

#include "agentbox/runtime.h"
#include "verb.h"

namespace abx {

// One action's call.
struct Call {
  // The value at that position, or `otherwise`.
  std::string At(size_t index, std::string_view otherwise = "") const {
    return index < values.size() ? values[index] : std::string(otherwise);
  }
  // The same, but for "-" or no value it is standard input.
  absl::StatusOr<std::string> TextAt(size_t index, size_t max_bytes) const;

  const Arguments& arguments;
  const agentbox::Slots& slots;
  std::string owner;  // In hex.
  std::vector<std::string> values;
};

struct Action {
  std::string_view name;
  std::string_view values;  // Such as "KEY [VALUE]" or "FILE...".
  Exit (*run)(const Call&);
  std::string_view alias = {};
};

// "store KEY VALUE | get KEY", for the help.
std::string Synopsis(std::span<const Action> actions);
Exit Perform(std::string_view verb, std::span<const Action> actions, const Arguments& arguments);

// Prints one JSON array with --json, and otherwise each on a line of its own.
Exit PrintNames(const Arguments& arguments, std::vector<std::string> names);

Verb MemoryVerb();
Verb PodVerb();
Verb BeadVerb();
Verb EventVerb();
Verb CredentialVerb();

}  // namespace abx

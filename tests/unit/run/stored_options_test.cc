#include "run/stored_options.h"

#include "support/fixtures.h"

namespace agentbox {
namespace {

// Gives every option that outlives its call a value, by its type, so a new one is covered too.
RunOptions EveryOption(const std::string& word) {
  RunOptions options;
  ForEachRunOption(options, [&word]<typename T>(const char* name, T& value, OptionLife life) {
    const std::string text = Cat("~", word, '-', name);
    if (life == OptionLife::kCall) return;
    if constexpr (std::same_as<T, std::optional<absl::Duration>>) {
      value = absl::Seconds(word.size());
    } else if constexpr (std::same_as<T, std::optional<uint64_t>> || std::same_as<T, bool>) {
      value = static_cast<T>(word.size());
    } else if constexpr (std::same_as<T, std::string>) {
      value = text;
    } else if constexpr (std::same_as<T, std::map<std::string, std::string>>) {
      value = {{"NAME", text}};
    } else if constexpr (requires { value = std::vector{text}; }) {
      value = std::vector{text};
    }
  });
  return options;
}

TEST_CASE("a job keeps each of its options") {
  const Json stored = OptionsToJson(EveryOption("one"));
  const Json defaults = OptionsToJson({});
  REQUIRE(stored["max_tokens"] == 3);
  for (const auto& [name, value] : stored.members()) CHECK(value != defaults[name]);
  CHECK(OptionsToJson(OptionsFromJson(stored)) == stored);
}

TEST_CASE("a replay takes what it leaves open, and adds to the lists") {
  const RunOptions first = EveryOption("one");
  const Json request = RequestToJson(first, Redactor());
  const RunResult earlier{.agent = first.agent, .model = first.model};
  RunOptions open;
  Ok(InheritRequest(earlier, request, open));
  CHECK(RequestToJson(open, Redactor()) == request);
  CHECK((open.model == first.model && open.task.empty() && request["budget"] == 3));

  RunOptions own = EveryOption("other");
  own.agent = first.agent;
  Ok(InheritRequest(earlier, request, own));
  CHECK(own.grants.allow == std::vector<std::string>{"~other-allow", "~one-allow"});
  CHECK((own.args.size() == 1 && own.command == "~other-command" && own.max_tokens == 5));

  RunOptions another{.agent = "another"};
  Ok(InheritRequest(earlier, request, another));
  CHECK((another.command.empty() && another.args.empty() && another.model.empty()));
  CHECK(another.grants.timeout == first.grants.timeout);
}

TEST_CASE("a secret among the options is not kept, and a replay asks for it") {
  const Redactor redactor = Ok(Redactor::Create({.secrets = {"swordfish9"}}));
  const auto [options, wanted] = GENERATE(table<RunOptions, std::string>(
      {{{.command = "echo swordfish9"}, "--command"},
       {{.args = {"-k", "swordfish9"}}, "`--`"},
       {{.grants = {.env = {{"UNSET_HERE", "swordfish9"}}}}, "--env"},
       {{.grants = {.secrets = {{"KEY", "swordfish9"}}}}, "the grants"}}));
  const Json request = RequestToJson(options, redactor);
  CHECK_FALSE(Contains(request.Canonical(), "swordfish9"));
  RunOptions open;
  CHECK(Cat(InheritRequest({}, request, open).message()).ends_with(wanted));
  RunOptions given = options;
  Ok(InheritRequest({}, request, given));
}

}  // namespace
}  // namespace agentbox

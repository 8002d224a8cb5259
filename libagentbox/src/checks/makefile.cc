#include "checks/makefile.h"

namespace agentbox {
namespace {

// A rule with its commands, or one other line.
struct MakeBlock {
  Strings targets = {};
  std::string text = {};
  std::string commands = {};
  bool wanted = false;
};

Strings WordsOf(std::string_view text) {
  Strings words;
  constexpr std::string_view kBreaks = " \t\r\n:;=,|(){}\"'";
  for (size_t at = 0; (at = text.find_first_not_of(kBreaks, at)) != std::string_view::npos;)
    at += words.emplace_back(text.substr(at, text.find_first_of(kBreaks, at) - at)).size();
  return words;
}

std::vector<MakeBlock> BlocksOf(std::string_view makefile,
                                std::map<std::string, std::string>& variables) {
  const std::string joined = ReplaceAll(ReplaceAll(makefile, "\r\n", "\n"), "\\\n", " ");
  std::vector<MakeBlock> blocks;
  for (std::string_view line : Fields(joined, '\n')) {
    if (line.starts_with('\t') && !blocks.empty()) {
      Append(blocks.back().text, line, '\n');
      Append(blocks.back().commands,
             line.substr(std::min(line.find_first_not_of("\t @+-"), line.size())), '\n');
      continue;
    }
    line = Trim(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    MakeBlock& block = blocks.emplace_back(MakeBlock{.text = Cat(line, '\n')});
    const size_t colon = line.find(':');
    const size_t equals = line.find('=');
    if (colon != std::string_view::npos &&
        (equals == std::string_view::npos || colon + 2 < equals)) {
      block.targets = WordsOf(line.substr(0, colon));
      if (const size_t semicolon = line.find(';'); semicolon != std::string_view::npos)
        block.commands = Cat(line.substr(semicolon + 1), '\n');
    } else if (equals != std::string_view::npos) {
      const Strings names = WordsOf(line.substr(0, equals));
      const auto name = std::ranges::find_if(names.rbegin(), names.rend(), IsVariableName);
      if (name != names.rend()) variables[*name] = Trim(line.substr(equals + 1));
    }
  }
  return blocks;
}

bool IsPlainRule(const MakeBlock& block) {
  return !block.targets.empty() && std::ranges::all_of(block.targets, [](const std::string& name) {
    return IsWord(name, "_-") && !IsDigit(name[0]);
  });
}

}  // namespace

MakefilePart MakefilePart::For(std::string_view makefile, std::set<std::string> goals) {
  std::map<std::string, std::string> variables;
  std::vector<MakeBlock> blocks = BlocksOf(makefile, variables);
  variables["MAKE"] = "make";
  if (const auto first = std::ranges::find_if(blocks, IsPlainRule);
      goals.empty() && first != blocks.end())
    goals.insert(first->targets[0]);
  MakefilePart part{.goals = goals};
  const auto is_phony = [](const MakeBlock& block) { return Has(block.targets, ".PHONY"); };
  std::set<std::string>& mentioned = goals;
  for (bool more = true; std::exchange(more, false);) {
    for (MakeBlock& block : blocks) {
      const auto named = [&mentioned](const std::string& name) { return mentioned.contains(name); };
      if (block.wanted || is_phony(block) ||
          (IsPlainRule(block) && std::ranges::none_of(block.targets, named)))
        continue;
      more = block.wanted = true;
      for (std::string& word : WordsOf(block.text)) mentioned.insert(std::move(word));
    }
  }
  for (const MakeBlock& block : blocks) {
    const Strings words = WordsOf(block.text);
    if (!block.wanted || words.empty()) continue;
    part.text += block.text;
    if (IsPlainRule(block)) part.commands += block.commands;
    if (words[0].ends_with("include") && block.targets.empty())
      part.includes.insert(part.includes.end(), words.begin() + 1, words.end());
  }
  for (const auto& [name, value] : variables) {
    // Variables may name each other, so a hostile file could grow without end.
    if (part.commands.size() > (size_t{1} << 20) || value.size() > 1024) continue;
    for (const std::string& use : {Cat("$(", name, ')'), Cat("${", name, '}')})
      part.commands = ReplaceAll(part.commands, use, value);
  }
  return part;
}

}  // namespace agentbox

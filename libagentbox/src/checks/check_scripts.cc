#include "checks/check_scripts.h"

#include <set>
#include <span>

#include "base/json.h"
#include "base/shell_words.h"
#include "base/unicode.h"
#include "checks/makefile.h"

namespace agentbox {
namespace {

constexpr size_t kMaxScriptBytes = size_t{1} << 20;
constexpr size_t kMaxScriptsRead = 300;
constexpr size_t kMaxChangedScripts = 20;
constexpr int kMaxScriptDepth = 12;

using Words = std::span<const std::string>;

bool IsOneOf(std::string_view names, std::string_view word) {
  return Contains(names, Cat(' ', word, ' '));
}

// Words that come before the program.
constexpr std::string_view kLeaders =
    " ! { bundle command coverage cross-env do elif else env exec hatch if nice nohup npx pdm "
    "pipenv poetry run then time timeout until uv uvx while xvfb-run ";
constexpr std::string_view kShells = " . ash bash bats dash ksh sh source zsh ";
constexpr std::string_view kInterpreters = " Rscript deno lua node perl php pwsh ruby ts-node tsx ";
constexpr std::string_view kPackageRunners = " bun npm pnpm yarn ";

// For each tool, the files that tell it what to do. After a "#" is the start of the only sections
// or the only member that do.
constexpr std::array<std::pair<std::string_view, std::string_view>, 14> kToolRecipes = {{
    {" just ", "justfile Justfile .justfile"},
    {" task ", "Taskfile.yml Taskfile.yaml"},
    {" tox ", "tox.ini tox.toml pyproject.toml#tool.tox setup.cfg#tox"},
    {" nox ", "noxfile.py"},
    {" rake ", "Rakefile"},
    {" rspec ", ".rspec"},
    {" pytest py.test ",
     "pytest.ini .pytest.ini pytest.toml pyproject.toml#tool.pytest setup.cfg#tool:pytest "
     "tox.ini#pytest"},
    {" jest ",
     "jest.config.js jest.config.cjs jest.config.mjs jest.config.ts jest.config.json "
     "package.json#jest"},
    {" vitest ", "vitest.config.js vitest.config.mjs vitest.config.ts vitest.config.mts"},
    {" mocha ", ".mocharc.js .mocharc.cjs .mocharc.json .mocharc.yml package.json#mocha"},
    {" cargo ", ".cargo/config .cargo/config.toml"},
    {" mvn mvnw ", "pom.xml .mvn/maven.config"},
    {" gradle gradlew ", "build.gradle build.gradle.kts"},
    {" composer ", "composer.json#scripts"},
}};

bool SoundsLikeCheck(const std::string& path) {
  constexpr std::array kWords = {"test", "check", "lint", "verif", "spec", "ci.", "ci/"};
  return std::ranges::any_of(kWords,
                             [&path](const char* word) { return Contains(Lower(path), word); });
}

std::string SectionsOf(const std::string& text, std::string_view start) {
  std::string kept;
  bool inside = false;
  for (const std::string_view line : Fields(text, '\n')) {
    if (line.starts_with('[')) inside = line.substr(1).starts_with(start);
    if (inside) Append(kept, Trim(line), '\n');
  }
  return kept;
}

// The value of one of these options, as in "-C DIR", "-CDIR" or "--directory=DIR".
Strings OptionValues(Words words, std::string_view names) {
  Strings values;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const size_t split = word.starts_with("--") ? word.find('=') : 2;
    if (!IsOneOf(names, word.substr(0, split))) continue;
    if (split < word.size()) {
      values.push_back(word.substr(split + (word[split] == '=' ? 1 : 0)));
    } else if (i + 1 < words.size()) {
      values.push_back(words[i + 1]);
    }
  }
  return values;
}

// Follows a command through one tree, and notes what each file on the way says to it.
class ScriptReader {
 public:
  ScriptReader(const Git& git, std::string tree) : git_(git), tree_(std::move(tree)) {}

  // `home` is where the script itself lies.
  void ReadShell(std::string_view script, fs::path directory, const fs::path& home) {
    if (depth_ == kMaxScriptDepth) return;
    ++depth_;
    for (const SimpleCommand& command : CommandsIn(script)) {
      Words words = command.words;
      while (!words.empty() && (IsOneOf(kLeaders, words[0]) || Contains(words[0], "=") ||
                                IsDigit(words[0][0]) || (words[0][0] == '-' && words[0] != "-m")))
        words = words.subspan(1);
      if (words.empty()) continue;
      if (words[0] == "cd" && words.size() > 1) {
        directory = Resolve(words[1], directory, home);
      } else {
        ReadCommand(words, {directory, home, command.captured});
      }
    }
    --depth_;
  }

  // By path. A file that is missing says nothing.
  const std::map<std::string, std::string>& said() const { return said_; }

  // Links are followed. Of a file that is too long, the start and the id.
  const std::optional<std::string>& Contents(const std::string& path) {
    const auto [entry, added] = files_.try_emplace(path);
    if (!added || files_.size() > kMaxScriptsRead || Contains(path, "\n")) return entry->second;
    std::string answer;
    const auto keep = [&answer](std::string_view piece) {
      answer += piece;
      return answer.size() > kMaxScriptBytes ? absl::CancelledError("") : absl::OkStatus();
    };
    git_.Stream({"cat-file", "--batch", "--follow-symlinks"}, Cat(tree_, ':', path, '\n'), keep)
        .IgnoreError();
    const size_t newline = answer.find('\n');
    const std::string header = answer.substr(0, newline);
    if (header.starts_with("symlink ")) entry->second = answer;
    if (const std::vector<std::string_view> facts = Fields(header, ' ');
        facts.size() == 3 && facts[1] == "blob") {
      entry->second = Cat(answer.substr(newline + 1, kMaxScriptBytes - newline),
                          answer.size() > kMaxScriptBytes ? header : "");
    }
    return entry->second;
  }

 private:
  struct Place {
    fs::path directory;
    fs::path home;
    bool captured = false;
  };

  // A variable at the start most likely stands for where the script lies.
  static std::string Resolve(std::string_view word, fs::path directory, const fs::path& home) {
    if (Contains(word, "$")) {
      const size_t slash = word.find('/', word.find_last_of("$)}"));
      word = slash == std::string_view::npos ? "" : word.substr(slash + 1);
      directory = home;
    }
    if (Consume(word, "/workspace/")) directory.clear();
    std::string path = (directory / word).lexically_normal();
    if (path.ends_with('/')) path.pop_back();
    return path == "." ? "" : path;
  }

  const std::optional<std::string>& Find(const std::string& path) {
    static const std::optional<std::string> kNone;
    return path.empty() || path.starts_with('/') || path.starts_with("..") ? kNone : Contents(path);
  }

  void ReadCommand(Words words, const Place& place) {
    const std::string program = fs::path(words[0]).filename();
    const Words rest = words.subspan(1);
    const bool shell = words[0] == "." || IsOneOf(kShells, program);
    if (Contains(words[0], "/")) ReadScript(words[0], place, /*shell=*/false);
    if (words[0] == "-m") {
      ReadInterpreter(words, place, /*shell=*/false);
    } else if (shell || IsOneOf(kInterpreters, program) || program.starts_with("python")) {
      const bool sourced = words[0] == "." || program == "source";
      ReadInterpreter(rest, {place.directory, place.home, place.captured && !sourced}, shell);
    } else if (program == "make" || program == "gmake") {
      ReadMake(rest, place);
    } else if (IsOneOf(kPackageRunners, program)) {
      ReadPackageRunner(rest, place);
    }
    for (const auto& [tools, files] : kToolRecipes) {
      if (!IsOneOf(tools, program)) continue;
      for (const std::string_view file : Fields(files, ' ')) ReadSettings(file, place);
    }
  }

  void ReadInterpreter(Words words, const Place& place, bool shell) {
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i];
      const bool more = i + 1 < words.size();
      if (shell && more && word[0] == '-' && word[1] != '-' && word.ends_with('c'))
        return ReadShell(words[i + 1], place.directory, place.home);
      if (!shell && more && word == "-m") {
        // A file of that name here would be run in place of the installed module.
        const std::string path = ReplaceAll(words[i + 1], ".", "/");
        for (const char* end : {".py", "/__main__.py"}) ReadScript(path + end, place, false);
        return ReadCommand(words.subspan(i + 1), place);
      }
      if (!shell && IsOneOf(" -c -e -p --eval --test ", word)) return;
      const bool value =
          i > 0 && words[i - 1][0] == '-' && !Find(Resolve(word, place.directory, place.home));
      if (word[0] == '-' || word == "run" || (value && more)) continue;
      return ReadScript(word, place, shell);
    }
  }

  void ReadScript(const std::string& word, const Place& place, bool shell) {
    std::string path = Resolve(word, place.directory, place.home);
    if (Contains(word, "$") && !Find(path)) path = Resolve(word, "", "");
    const std::optional<std::string>& text = Find(path);
    if (!text || (place.captured && !SoundsLikeCheck(path)) || !seen_.insert(path).second) return;
    said_[path] += *text;
    const std::string_view first = Trim(std::string_view(*text).substr(0, text->find('\n')));
    if (shell || path.ends_with(".sh") || (first.starts_with("#!") && Contains(first, "sh")))
      ReadShell(*text, place.directory, fs::path(path).parent_path());
  }

  void ReadSettings(std::string_view file, const Place& place) {
    const std::vector<std::string_view> parts = Split(file, '#');
    const std::string path = Resolve(parts[0], place.directory, "");
    const std::optional<std::string>& text = Find(path);
    if (!text) return;
    if (parts.size() == 1) {
      said_[path] += *text;
    } else if (!path.ends_with(".json")) {
      said_[path] += SectionsOf(*text, parts[1]);
    } else if (const Json all = Json::ParseOrNull(DecodeText(*text)); !all[parts[1]].is_null()) {
      said_[path] += all[parts[1]].Canonical();
    }
  }

  void ReadMake(Words words, Place place) {
    const Strings directories = OptionValues(words, " -C --directory ");
    for (const std::string& inner : directories)
      place.directory = Resolve(inner, place.directory, place.home);
    Strings files = OptionValues(words, " -f --file --makefile ");
    std::set<std::string> goals;
    for (const std::string& word : words) {
      if (word[0] != '-' && !IsDigit(word[0]) && !Contains(word, "=") && !Has(files, word) &&
          !Has(directories, word))
        goals.insert(word);
    }
    if (files.empty()) files = {"GNUmakefile", "makefile", "Makefile"};
    for (size_t i = 0; i < files.size(); ++i) {
      const std::string path = Resolve(files[i], place.directory, place.directory);
      const std::optional<std::string>& text = Find(path);
      if (!text || !seen_.insert(Cat(path, ' ', Join(goals, " "))).second) continue;
      const MakefilePart part = MakefilePart::For(*text, goals);
      Append(said_[path], "makefile\n", part.text);
      Extend(files, part.includes);
      // Make does nothing for a goal that is a file already.
      for (const std::string& goal : part.goals) {
        if (const std::string file = Resolve(goal, place.directory, ""); Find(file))
          said_[file] += "goal";
      }
      for (const std::string_view line : Fields(part.commands, '\n'))
        ReadShell(line, place.directory, place.directory);
    }
  }

  void ReadPackageRunner(Words words, Place place) {
    for (const std::string& inner : OptionValues(words, " -C --cwd --dir --prefix "))
      place.directory = Resolve(inner, place.directory, place.home);
    Strings names(words.begin(), words.end());
    const auto has = [&names](std::string_view some) {
      return std::ranges::any_of(names, [some](const std::string& name) {
        return IsOneOf(some, name.substr(0, name.find('=')));
      });
    };
    if (has(" t tst ")) names.emplace_back("test");
    if (words.empty() || has(" ci i install ")) Extend(names, {"install", "prepare"});
    if (const auto exec = std::ranges::find(words, "exec"); words.end() - exec > 1)
      ReadCommand({exec + 1, words.end()}, place);
    Strings packages = {Resolve("package.json", place.directory, "")};
    if (has(" -r -w -ws --filter --recursive --workspace --workspaces workspace workspaces ")) {
      for (std::string& path :
           git_.Names({"ls-tree", "-r", "-z", "--name-only", "--full-tree", tree_})
               .value_or(Strings())) {
        if (path.ends_with("/package.json")) packages.push_back(std::move(path));
      }
    }
    for (const std::string& path : packages) ReadPackage(path, names);
    // It can name the shell in which scripts run.
    const std::string settings = Resolve(".npmrc", place.directory, "");
    const std::string text = Find(settings).value_or("");
    for (const std::string_view line : Fields(text, '\n')) {
      if (Contains(line, "script") || Contains(line, "node-options")) said_[settings] += line;
    }
  }

  void ReadPackage(const std::string& path, const Strings& names) {
    const Json package = Json::ParseOrNull(DecodeText(Find(path).value_or("")));
    const fs::path directory = fs::path(path).parent_path();
    for (const std::string& name : names) {
      for (const std::string& script : {"pre" + name, name, "post" + name}) {
        const std::string_view command = package["scripts"][script].str();
        if (command.empty() || !seen_.insert(Cat(path, ' ', script)).second) continue;
        Append(said_[path], script, '=', command, '\n');
        ReadShell(command, directory, directory);
      }
    }
  }

  const Git& git_;
  std::string tree_;
  int depth_ = 0;
  std::map<std::string, std::optional<std::string>> files_;
  std::set<std::string> seen_;
  std::map<std::string, std::string> said_;
};

}  // namespace

Strings ChangedScripts(const Git& git, const std::string& before, const std::string& after,
                       const CheckResult& step) {
  if (before == after) return {};
  std::array readers = {ScriptReader(git, before), ScriptReader(git, after)};
  std::map<std::string, std::array<std::string, 2>> said;
  for (size_t side = 0; side < readers.size(); ++side) {
    readers[side].ReadShell(step.command, step.directory, step.directory);
    for (const auto& [path, text] : readers[side].said()) said[path][side] = text;
  }
  Strings changed;
  for (const auto& [path, texts] : said) {
    // A file that only one side leads to may itself be as it was.
    if (texts[0] != texts[1] && readers[0].Contents(path) != readers[1].Contents(path) &&
        changed.size() < kMaxChangedScripts)
      changed.push_back(path);
  }
  return changed;
}

}  // namespace agentbox

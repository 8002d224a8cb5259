#include <fcntl.h>

#include "agentbox/text.h"
#include "base/json.h"
#include "manifest/authoring.h"
#include "manifest/toml.h"

namespace agentbox {
namespace {

std::optional<TestPlan> NodePlan(const fs::path& root) {
  const Json package = Json::ParseOrNull(ProjectText(root / "package.json"));
  const std::string_view script = package["scripts"]["test"].str();
  const bool own = !script.empty() && !Contains(script, "no test specified");
  const bool workspaces = !package["workspaces"].is_null() || Exists(root / "pnpm-workspace.yaml");
  if (!own && !workspaces) return std::nullopt;
  TestPlan plan{.recipe = "node-dev"};
  if (Exists(root / ".nvmrc")) plan.programs = {"node"};
  if (Exists(root / "pnpm-lock.yaml")) {
    plan.command = own ? "pnpm test" : "pnpm -r test";
    plan.setup = "pnpm install --frozen-lockfile";
  } else if (Exists(root / "yarn.lock")) {
    const bool modern = Exists(root / ".yarnrc.yml");
    const char* each = modern ? "yarn workspaces foreach -A run test" : "yarn workspaces run test";
    plan.command = own ? "yarn test" : each;
    plan.setup = modern ? "yarn install --immutable" : "yarn install --frozen-lockfile";
  } else {
    plan.command = own ? "npm test" : "npm test --workspaces --if-present";
    plan.setup = Exists(root / "package-lock.json") ? "npm ci" : "npm install --no-package-lock";
    plan.setup += " --no-audit";
    if (!workspaces && package["dependencies"].members().empty() &&
        package["devDependencies"].members().empty()) {
      plan.setup = plan.recipe = "";
    }
  }
  return plan;
}

// The arguments of `python -m` that run the project's tests; empty if it has none.
std::string PythonRunner(const fs::path& root, const std::string& settings) {
  if (Exists(root / "pytest.ini") || Exists(root / "conftest.py") || Contains(settings, "pytest"))
    return "pytest -q";
  for (const char* directory : {"tests", "test", "."}) {
    bool found = false;
    bool plain = true;
    for (const std::string& name : NamesIn(root / directory)) {
      if (!(name.starts_with("test_") && name.ends_with(".py")) && !name.ends_with("_test.py"))
        continue;
      const std::string text = ProjectText(root / directory / name);
      found = true;
      plain = plain && name.starts_with("test_") && Contains(text, "TestCase") &&
              !Contains(text, "pytest") && !Contains(text, "\ndef test");
    }
    if (found) return plain ? Cat("unittest discover -s ", directory) : "pytest -q";
  }
  return "";
}

// The arguments of `pip install` for the project and what its tests need.
std::string PipArguments(const fs::path& root, const TomlNode& settings) {
  std::string arguments;
  for (const char* name : {"requirements.txt", "requirements-dev.txt", "requirements-test.txt"}) {
    if (Exists(root / name)) Append(arguments, " -r ", name);
  }
  if (settings.Find("project") == nullptr && settings.Find("build-system") == nullptr &&
      !Exists(root / "setup.py"))
    return arguments;
  const TomlNode* extras = settings.Find("project", "optional-dependencies");
  for (const char* name : {"test", "tests", "dev"}) {
    if (extras != nullptr && extras->Find(name) != nullptr)
      return Cat(arguments, " -e '.[", name, "]'");
  }
  return arguments + " -e .";
}

std::optional<TestPlan> PythonPlan(const fs::path& root) {
  const std::string settings = ProjectText(root / "pyproject.toml");
  const std::string runner = PythonRunner(root, settings);
  if (runner.empty()) return std::nullopt;
  const std::string command = ".venv/bin/python -m " + runner;
  const bool pytest = runner.starts_with("pytest");
  if (Exists(root / "uv.lock")) {
    const bool locked = Contains(ProjectText(root / "uv.lock"), "name = \"pytest\"");
    return TestPlan{
        command,
        Cat("uv sync --frozen --all-extras", pytest && !locked ? " && uv pip install pytest" : ""),
        "python-dev",
        {"python3"}};
  }
  const std::string arguments = PipArguments(root, ParseToml(settings).root);
  if (arguments.empty()) return TestPlan{"python3 -m " + runner};
  return TestPlan{
      command,
      Cat("python3 -m venv .venv && .venv/bin/pip install -q", arguments, pytest ? " pytest" : ""),
      "python-dev"};
}

TestPlan LanguagePlan(const fs::path& root) {
  if (const std::optional<TestPlan> node = NodePlan(root)) return *node;
  if (Exists(root / "Cargo.toml"))
    return {"cargo test --offline", "cargo fetch", "rust-dev", {"cargo", "rustc", "rustdoc"}};
  if (Exists(root / "go.mod")) return {"go test ./...", "go mod download", "go-dev", {"go"}};
  if (Exists(root / "CMakeLists.txt"))
    return {"cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure"};
  if (const std::optional<TestPlan> python = PythonPlan(root)) return *python;
  if (Exists(root / "pom.xml")) return {"mvn -B test"};
  return {Exists(root / "gradlew") ? "./gradlew test" : ""};
}

}  // namespace

std::string ProjectText(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) ? ReadTextFile(file, size_t{4} << 20).value_or("") : "";
}

// A Makefile's own target comes first: it is how the project says that it is tested.
TestPlan DetectTests(const fs::path& root) {
  TestPlan plan = LanguagePlan(root);
  for (const char* makefile : {"GNUmakefile", "makefile", "Makefile"}) {
    const std::string rules = "\n" + ReplaceAll(ProjectText(root / makefile), " :", ":");
    for (const char* target : {"test", "check"}) {
      if (!Contains(rules, Cat('\n', target, ':'))) continue;
      const char* path = plan.command.starts_with(".venv/") ? "PATH=$PWD/.venv/bin:$PATH " : "";
      plan.command = Cat(path, "make ", target);
      return plan;
    }
  }
  return plan;
}

}  // namespace agentbox

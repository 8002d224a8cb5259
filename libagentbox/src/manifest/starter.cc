#include <fcntl.h>

#include <algorithm>

#include "agentbox/text.h"
#include "base/json.h"
#include "base/strings.h"
#include "manifest/authoring.h"

namespace agentbox {
namespace {

struct TestPlan {
  std::string command;
  std::string setup = {};
  std::string recipe = {};
};

std::string Text(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) ? ReadTextFile(file, size_t{4} << 20).value_or("") : "";
}

std::optional<TestPlan> NodePlan(const fs::path& root) {
  const Json package = Json::Parse(Text(root / "package.json")).value_or(Json());
  const std::string_view script = package["scripts"]["test"].str();
  if (script.empty() || Contains(script, "no test specified")) return std::nullopt;
  if (Exists(root / "pnpm-lock.yaml"))
    return TestPlan{"pnpm test", "pnpm install --frozen-lockfile", "node-dev"};
  if (Exists(root / "yarn.lock"))
    return TestPlan{"yarn test", "yarn install --frozen-lockfile", "node-dev"};
  if (package["dependencies"].members().empty() && package["devDependencies"].members().empty()) {
    return TestPlan{"npm test"};
  }
  return TestPlan{"npm test", Exists(root / "package-lock.json") ? "npm ci" : "npm install",
                  "node-dev"};
}

bool HasPythonTests(const fs::path& root) {
  if (Exists(root / "pytest.ini") || Exists(root / "conftest.py") ||
      Contains(Text(root / "pyproject.toml"), "pytest")) {
    return true;
  }
  return std::ranges::any_of(std::array{".", "tests", "test"}, [&root](const char* directory) {
    const auto names =
        ListDirectory(AT_FDCWD, root / directory).value_or(std::vector<std::string>());
    return std::ranges::any_of(names, [](const std::string& name) {
      return (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py");
    });
  });
}

// A Makefile's own target comes first: it is how the project says that it is tested.
TestPlan DetectTests(const fs::path& root) {
  const std::optional<TestPlan> node = NodePlan(root);
  for (const char* makefile : {"GNUmakefile", "makefile", "Makefile"}) {
    const std::string rules = "\n" + ReplaceAll(Text(root / makefile), " :", ":");
    for (const char* target : {"test", "check"}) {
      if (!Contains(rules, Cat('\n', target, ':'))) continue;
      TestPlan plan = node.value_or(TestPlan{});
      plan.command = Cat("make ", target);
      return plan;
    }
  }
  if (node) return *node;
  if (Exists(root / "Cargo.toml")) return {"cargo test", "", "rust-dev"};
  if (Exists(root / "go.mod")) return {"go test ./...", "", "go-dev"};
  if (Exists(root / "CMakeLists.txt")) {
    return {"ctest --test-dir build --output-on-failure", "cmake -B build && cmake --build build"};
  }
  if (HasPythonTests(root)) return {"python3 -m pytest -q"};
  if (Exists(root / "pom.xml")) return {"mvn -B test"};
  if (Exists(root / "gradlew")) return {"./gradlew test"};
  return {};
}

std::string List(const std::string& item) {
  return item.empty() ? "[]" : Cat('[', QuoteJson(item), ']');
}

}  // namespace

std::string StarterManifest(const fs::path& root) {
  const TestPlan plan = DetectTests(root);
  return Cat(
      "# What an agent may do here. `abx check` shows the effect, `abx check --reference` every "
      "key.\n\n",
      "[egress]\n# Nothing is reachable but these, and the provider of the agent that you name.\n",
      "recipes = ", List(plan.recipe), "\nallow = []\n\n",
      "[verify]\n# Run on the agent's patch, in a fresh box. Without them a run is "
      "\"unchecked\".\n",
      "setup = ", List(plan.setup), "\ncommands = ", List(plan.command), '\n');
}

}  // namespace agentbox

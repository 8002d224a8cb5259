#include "agent/launch.h"
#include "manifest/placeholders.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a placeholder in a shell command becomes one quoted word") {
  CHECK(Ok(ReferToVariables("a {task}")) == R"(a "${AGENTBOX_TASK}")");
  CHECK(Ok(ReferToVariables(R"(a "it's {task}")")) == R"(a "it's ${AGENTBOX_TASK}")");
  CHECK(Ok(ReferToVariables("a 'x {model}'")) == R"(a 'x '"${AGENTBOX_MODEL}"'')");
  CHECK(Ok(ReferToVariables("a ${task} {other}")) == "a ${task} {other}");
  CHECK(Ok(ReferToVariables("# it's\na {task}")) == "# it's\na \"${AGENTBOX_TASK}\"");
  for (const char* nested : {"cat <<X\n{task}\nX", R"x(a "$(b {task})")x"})
    Fails(ReferToVariables(nested), "$AGENTBOX_TASK");
}

TEST_CASE("the programs of a check are its statements' first words") {
  CHECK(ProgramsIn("CI=1 npm ci && npm test | tee log; ./run; /opt/x") ==
        std::vector<std::string>{"npm", "tee"});
}

}  // namespace
}  // namespace agentbox

#include "checks/makefile.h"

#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a goal's part of a makefile has what that goal needs, and no other rule") {
  const std::string makefile =
      "RUN = pytest\ntest: build\n\t$(RUN) -q\nbuild:\n\tcc a.c\ndocs:\n\tsphinx\n";
  const MakefilePart first = MakefilePart::For(makefile, {});
  CHECK((Contains(first.commands, "pytest -q") && Contains(first.text, "cc a.c")));
  CHECK_FALSE(Contains(first.text, "sphinx"));
  CHECK(MakefilePart::For(ReplaceAll(makefile, "sphinx", "mkdocs"), {"test"}).text == first.text);
  CHECK(MakefilePart::For(ReplaceAll(makefile, "pytest", "true"), {"test"}).text != first.text);
  CHECK(Contains(MakefilePart::For(makefile, {"docs"}).commands, "sphinx"));
}

}  // namespace
}  // namespace agentbox

#include "api/pages.h"

#include <array>

#include "api/app.h"
#include "base/strings.h"
#include "compare/style.h"

namespace agentbox {

bool IsConsolePage(std::string_view path) {
  return path == "/" || path == "/lo" || path == "/inbox" || path == "/setup" ||
         path.starts_with("/runs/") || path.starts_with("/compare/") ||
         path.starts_with("/static/");
}

Reply ConsolePage(std::string_view path, std::string_view origin) {
  constexpr std::array<std::pair<std::string_view, std::string_view (*)()>, 10> kFiles = {
      {{"app.js", ConsoleApp},
       {"dom.js", ConsoleDom},
       {"runs.js", ConsoleRuns},
       {"run.js", ConsoleRun},
       {"compare.js", ConsoleCompare},
       {"linked.js", ConsoleLinked},
       {"setup.js", ConsoleSetup},
       {"inbox.js", ConsoleInbox},
       {"markdown.js", ConsoleMarkdown},
       {"style.css", ConsoleStyle}}};
  if (Consume(path, "/static/")) {
    for (const auto& [name, text] : kFiles) {
      if (name == path)
        return TextReply(Cat(text()), name.ends_with(".js") ? "text/javascript; charset=utf-8"
                                                            : "text/css; charset=utf-8");
    }
    return Problem(404, "not-found", "there is no such file");
  }
  Reply reply = TextReply(Cat(ConsoleIndex()), "text/html; charset=utf-8");
  reply.fields.emplace_back(
      "Content-Security-Policy",
      // The frames' own policy cannot keep them from navigating; this one does.
      Cat("default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src "
          "data:; "
          "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for "
          "'script'; frame-src ",
          origin, kFrameRoot));
  return reply;
}

}  // namespace agentbox

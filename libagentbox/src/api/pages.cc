// The console's files.

#include "api/app.h"
#include "compare/export.h"

namespace agentbox {

std::optional<Reply> ConsolePage(std::string_view path, std::string_view origin) {
  if (Consume(path, "/static/")) {
    const std::string text = Cat(path.ends_with(".html") ? "" : ConsoleFile(path));
    if (text.empty()) return Problem(404, "not-found", "there is no such file");
    return TextReply(
        text, Cat(path.ends_with(".js") ? "text/javascript" : "text/css", "; charset=utf-8"));
  }
  if (!Has(std::array{"/", "/lo", "/inbox", "/setup"}, path) && !path.starts_with("/runs/") &&
      !path.starts_with("/compare/"))
    return std::nullopt;
  // It holds no data: its script asks for that, with the token.
  Reply reply = TextReply(Cat(ConsoleFile("index.html")), "text/html; charset=utf-8");
  reply.fields.emplace_back(
      "Content-Security-Policy",
      // The frames' own policy cannot keep them from navigating; this one does.
      Cat("default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
          "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
          "require-trusted-types-for 'script'; frame-src ",
          origin, kFrameRoot));
  return reply;
}

}  // namespace agentbox

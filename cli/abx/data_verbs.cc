#include <fcntl.h>
#include <unistd.h>

#include <system_error>

#include "agentbox/redactor.h"
#include "agentbox/text.h"
#include "agentbox/urn.h"
#include "console.h"
#include "open.h"

namespace abx {
namespace {

absl::Status RedactDescriptor(int fd, const std::string& name, agentbox::RedactingStream& stream) {
  std::vector<char> buffer(size_t{128} << 10);
  while (true) {
    const ssize_t size = read(fd, buffer.data(), buffer.size());
    if (size < 0)
      return absl::UnavailableError(
          Text("cannot read ", name, ": ", std::generic_category().message(errno)));
    ABX_CHECK(Write(STDOUT_FILENO, size == 0
                                       ? stream.Finish()
                                       : stream.Feed({buffer.data(), static_cast<size_t>(size)})));
    if (size == 0) return absl::OkStatus();
  }
}

Exit Redact(const Arguments& arguments) {
  agentbox::RedactingStream stream((agentbox::Redactor()));
  for (const std::string& file :
       arguments.Has("file") ? arguments.All("file") : std::vector<std::string>{"-"}) {
    const int fd = file == "-" ? STDIN_FILENO : open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
      return Fail(kRefused,
                  Text("cannot open ", file, ": ", std::generic_category().message(errno)));
    const absl::Status status = RedactDescriptor(fd, file, stream);
    if (fd != STDIN_FILENO) close(fd);
    ABX_CHECK(status);
  }
  return kSuccess;
}

Exit Mint(const Arguments& arguments) {
  agentbox::UrnRequest request{.kind = arguments.Get("subject"), .owner = arguments.Get("owner")};
  for (const agentbox::UrnKind& kind : agentbox::Urn::Kinds()) {
    if (kind.name != request.kind) continue;
    if (!kind.content_addressed) {
      request.name = arguments.Get("value");
    } else if (arguments.Get("value") == "-") {
      ABX_TRY(request.payload, agentbox::ReadTextFile("/dev/stdin", size_t{64} << 20));
    } else if (arguments.Has("value")) {
      request.payload = arguments.Get("value");
    }
    if (kind.scope == agentbox::UrnKind::Scope::kRequired && !arguments.Has("owner")) {
      ABX_TRY(const agentbox::State state, LocateState(arguments));
      ABX_TRY(const agentbox::Identity identity, state.LoadIdentity());
      request.owner = identity.did();
    }
  }
  const absl::StatusOr<agentbox::Urn> urn = agentbox::Urn::Mint(request);
  if (!urn.ok()) return Fail(kNegative, urn.status());
  return Print((arguments.json() ? urn->ToJson() : urn->ToString()) + '\n');
}

Exit Urn(const Arguments& arguments) {
  const std::string action = arguments.Get("action");
  if (action == "kinds") {
    std::vector<std::string> names;
    for (const agentbox::UrnKind& kind : agentbox::Urn::Kinds())
      names.push_back(arguments.json() ? agentbox::QuoteJson(kind.name) : Text(kind.name));
    return Print(arguments.json() ? Text('[', Joined(names, ","), "]\n")
                                  : Joined(names, "\n") + '\n');
  }
  if ((action != "mint" && action != "parse") || !arguments.Has("subject")) {
    return Fail(kUsage, "use `abx urn mint KIND VALUE`, `abx urn parse URN` or `abx urn kinds`");
  }
  if (action == "mint") return Mint(arguments);
  const absl::StatusOr<agentbox::Urn> urn = agentbox::Urn::Parse(arguments.Get("subject"));
  if (!urn.ok()) return Fail(kNegative, urn.status());
  if (arguments.json()) return Print(urn->ToJson() + '\n');
  return Print(Text("kind   ", urn->kind(), urn->owner().empty() ? "" : "\nowner  did:nostr:",
                    urn->owner(), "\nlocal  ", urn->local(), '\n'));
}

}  // namespace

VerbGroup DataVerbs() {
  return {
      "Data",
      {{.name = "redact",
        .summary = "Copy files or standard input to standard output, with secrets hidden",
        .example = "make 2>&1 | abx redact",
        .options = {{"file", "FILE", "What to read (default: standard input)",
                     Option::Count::kMany}},
        .run = Redact},
       {.name = "urn",
        .summary = "Mint or parse urn:agentbox names",
        .example = R"(abx urn mint event '{"a":1}')",
        .options = {{"action", "mint|parse|kinds", "What to do", Option::Count::kRequired},
                    {"subject", "KIND|URN", "The kind to mint, or the URN to parse"},
                    {"value", "VALUE",
                     "A name, or for a content-addressed kind its JSON; - reads that"},
                    {"--owner", "KEY", "The owner (default: your key, where the kind needs one)"},
                    kJson},
        .run = Urn}}};
}

}  // namespace abx

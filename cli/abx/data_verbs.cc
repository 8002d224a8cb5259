#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <system_error>

#include "agentbox/redactor.h"
#include "agentbox/text.h"
#include "agentbox/urn.h"
#include "console.h"
#include "open.h"
#include "report.h"

namespace abx {
namespace {

class Filter {
 public:
  Filter(const agentbox::Redactor& redactor, const Arguments& arguments)
      : stream_(redactor, arguments.Has("findings") || arguments.json()),
        findings_(arguments.Has("findings") || arguments.json()),
        json_(arguments.json()) {}

  absl::Status Run(int fd, const std::string& name) {
    // Left unset, so that a short input touches little of it.
    const auto memory = std::make_unique_for_overwrite<std::array<char, size_t{2} << 20>>();
    auto& buffer = *memory;
    for (bool paused = true;;) {
      // When the writer pauses, as at a prompt, what is settled is shown at once.
      if (pollfd more{fd, POLLIN, 0}; paused && poll(&more, 1, 50) == 0)
        ABX_TRY(Show(stream_.Drain(), name));
      const ssize_t size = read(fd, buffer.data(), buffer.size());
      if (size < 0)
        return absl::UnavailableError(
            Text("cannot read ", name, ": ", std::generic_category().message(errno)));
      ABX_TRY(Show(
          size == 0 ? stream_.Finish() : stream_.Feed({buffer.data(), static_cast<size_t>(size)}),
          name));
      if (size == 0) return absl::OkStatus();
      paused = static_cast<size_t>(size) < buffer.size();
    }
  }

  bool found() const { return found_; }

 private:
  absl::Status Show(const std::string& text, const std::string& name) {
    if (!findings_) return Write(STDOUT_FILENO, text);
    std::string rows;
    for (const agentbox::Finding& each : stream_.TakeFindings()) {
      found_ = true;
      rows += json_ ? JsonObject({{"file", agentbox::QuoteJson(name)},
                                  {"line", Text(each.line)},
                                  {"offset", Text(each.offset)},
                                  {"size", Text(each.size)},
                                  {"rule", agentbox::QuoteJson(each.rule)},
                                  {"label", agentbox::QuoteJson(each.label)}})
                    : Text(OneLine(name), ':', each.line, ": ", each.rule, '\n');
    }
    return Write(STDOUT_FILENO, rows);
  }

  agentbox::RedactingStream stream_;
  bool findings_;
  bool json_;
  bool found_ = false;
};

Exit Redact(const Arguments& arguments) {
  ABX_LET(const agentbox::Project project, LoadProject(arguments));
  ABX_TRY(project.status());
  agentbox::RedactorOptions options = project.manifest.redaction;
  // More rules can only hide more, but exceptions need the user's word.
  if (const auto state = LocateState(arguments);
      !options.keep.empty() && !(state.ok() && state->IsTrusted(project))) {
    Warn("redaction.keep is ignored until the manifest is trusted; see `abx trust`");
    options.keep.clear();
  }
  ABX_LET(const agentbox::Redactor redactor, agentbox::Redactor::Create(options));
  // Each piece's buffers are then reused, not mapped and faulted in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  Filter filter(redactor, arguments);
  for (const std::string& file :
       arguments.Has("file") ? arguments.All("file") : std::vector<std::string>{"-"}) {
    const int fd = file == "-" ? STDIN_FILENO : open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
      return Fail(kRefused,
                  Text("cannot open ", file, ": ", std::generic_category().message(errno)));
    const absl::Status status = filter.Run(fd, file);
    if (fd != STDIN_FILENO) close(fd);
    ABX_TRY(status);
  }
  return filter.found() ? kNegative : kSuccess;
}

Exit Backup(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_TRY(runtime.runs().Backup(arguments.Get("directory"), arguments.Has("with-key")));
  Note(arguments.Has("with-key")
           ? "Backed up, with your secret key; keep it private.\n"
           : "Backed up, without your key. Exporting these runs again will need it.\n");
  return kSuccess;
}

Exit Restore(const Arguments& arguments) {
  ABX_LET(const agentbox::State state, LocateState(arguments));
  ABX_TRY(state.Restore(arguments.Get("directory")));
  Note(Text("Restored and verified in ", OneLine(state.directory().native()), '\n'));
  return kSuccess;
}

Exit Prune(const Arguments& arguments) {
  const std::string text = arguments.Get("older-than");
  const absl::StatusOr<absl::Duration> age =
      text == "0" ? absl::ZeroDuration() : agentbox::ParseDuration(text);
  if (!age.ok()) return Fail(kUsage, age.status());
  // "30" is far more likely to mean days than the seconds that it means elsewhere.
  if (text != "0" && text.find_first_not_of("0123456789. ") == std::string::npos) {
    return Fail(kUsage, Text("--older-than needs a unit, as in ", text, 'd'));
  }
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  const bool unapplied = arguments.Has("unapplied");
  ABX_LET(const agentbox::PruneReport report,
          runtime.runs().Prune({.older_than = *age, .unapplied = unapplied}));
  std::vector<std::string> pruned;
  for (const std::string& id : report.pruned) pruned.push_back(agentbox::QuoteJson(id));
  std::vector<std::string> held;
  std::string rows;
  for (const agentbox::RunResult& run : report.unapplied) {
    held.push_back(agentbox::QuoteJson(run.id));
    rows += Text("  ", run.id, "  ", Padded(OneLine(run.project.filename().native(), 16), 14),
                 OneLine(run.task, 40), " (", DescribeWork(run), ")\n");
  }
  if (arguments.json()) {
    return Print(JsonObject({{"pruned", Text('[', Joined(pruned, ","), ']')},
                             {"unapplied", Text('[', Joined(held, ","), ']')}}));
  }
  const std::string out = Text("Pruned ", Counted(pruned.size(), "run"), ".\n");
  if (held.empty()) return Print(out);
  return Print(unapplied ? Text(out, "That removed work that was never applied:\n", rows)
                         : Text(out, "Left ", Counted(held.size(), "run"),
                                " with work that was never applied:\n", rows,
                                "`abx checkout RUN DIR` saves it; --unapplied removes it.\n"));
}

Exit Mint(const Arguments& arguments) {
  agentbox::UrnRequest request{.kind = arguments.Get("subject"), .owner = arguments.Get("owner")};
  for (const agentbox::UrnKind& kind : agentbox::Urn::Kinds()) {
    if (kind.name != request.kind) continue;
    if (!kind.content_addressed) {
      request.name = arguments.Get("value");
    } else if (arguments.Get("value") == "-") {
      ABX_LET(request.payload, agentbox::ReadTextFile("/dev/stdin", size_t{64} << 20));
    } else if (arguments.Has("value")) {
      request.payload = arguments.Get("value");
    }
    if (kind.scope == agentbox::UrnKind::Scope::kRequired && !arguments.Has("owner")) {
      ABX_LET(const agentbox::State state, LocateState(arguments));
      ABX_LET(const agentbox::Identity identity, state.LoadIdentity());
      request.owner = identity.did();
    }
  }
  const absl::StatusOr<agentbox::Urn> urn = agentbox::Urn::Mint(request);
  if (!urn.ok()) return Fail(kNegative, urn.status());
  return Print((arguments.json() ? urn->ToJson() : urn->ToString()) + '\n');
}

Exit Resolve(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenTrusted(arguments));
  const absl::StatusOr<std::string> record = runtime.slots().Resolve(arguments.Get("subject"));
  if (absl::IsNotFound(record.status())) return Fail(kNegative, record.status());
  ABX_TRY(record.status());
  ABX_TRY(WriteForeign(STDOUT_FILENO, *record + '\n'));
  return kSuccess;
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
  if ((action != "mint" && action != "parse" && action != "resolve") || !arguments.Has("subject")) {
    return Fail(kUsage,
                "use `abx urn` with one of: mint KIND VALUE | parse URN | resolve URN | kinds");
  }
  if (action == "resolve") return Resolve(arguments);
  if (action == "mint") return Mint(arguments);
  const absl::StatusOr<agentbox::Urn> urn = agentbox::Urn::Parse(arguments.Get("subject"));
  if (!urn.ok()) return Fail(kNegative, urn.status());
  if (arguments.json()) return Print(urn->ToJson() + '\n');
  return Print(Text("kind   ", urn->kind(), urn->owner().empty() ? "" : "\nowner  did:nostr:",
                    urn->owner(), "\nlocal  ", urn->local(), '\n'));
}

}  // namespace

std::vector<Verb> DataVerbs() {
  return {
      {.name = "redact",
       .summary = "Copy files or standard input to standard output, with secrets hidden",
       .example = "make 2>&1 | abx redact",
       .options = {{"file", "FILE", "What to read (default: standard input)", Option::Count::kMany},
                   {"--findings", "",
                    "Print only the line and rule of each secret, and exit 1 if there are any"},
                   {"--json", "", "The same, as one JSON object a line"}},
       .run = Redact},
      {.name = "urn",
       .summary = "Mint or parse urn:agentbox names, or print the record that one names",
       .example = R"(abx urn mint event '{"a":1}')",
       .options = {{"action", "mint|parse|resolve|kinds", "What to do", Option::Count::kRequired},
                   {"subject", "KIND|URN", "The kind to mint, or the URN"},
                   {"value", "VALUE",
                    "A name, or for a content-addressed kind its JSON; - reads that"},
                   {"--owner", "KEY", "The owner (default: your key, where the kind needs one)"},
                   kTrust,
                   kJson},
       .run = Urn},
      {.name = "backup",
       .summary = "Copy the journal, slots and patches to a new directory, even while runs write",
       .example = "abx backup ~/backups/agentbox-2026-12",
       .options = {{"directory", "DIR", "Where to put the backup", Option::Count::kRequired},
                   {"--with-key", "", "Include your secret key"}},
       .run = Backup},
      {.name = "restore",
       .summary = "Make the state directory from a backup, if that verifies",
       .example = "abx restore ~/backups/agentbox-2026-12",
       .options = {{"directory", "DIR", "The backup", Option::Count::kRequired}},
       .run = Restore},
      {.name = "prune",
       .summary = "Remove old runs' events, patches and workspaces; their seals stay",
       .example = "abx prune --older-than 30d",
       .options = {{"--older-than", "TIME", "Such as 12h or 30d; 0 means every run that has ended",
                    Option::Count::kRequired},
                   {"--unapplied", "", "Also remove work that was never applied or checked out"},
                   kJson},
       .run = Prune}};
}

}  // namespace abx

#include <unistd.h>

#include "agentbox/text.h"
#include "console.h"
#include "open.h"
#include "report.h"

namespace abx {
namespace {

using agentbox::Disclosure;
using agentbox::Verdict;
using agentbox::Verification;

std::optional<Disclosure> ParseDisclosure(std::string_view text) {
  if (text == "all") return Disclosure{};
  if (text == "none") return Disclosure{.kind = Disclosure::Kind::kNone};
  const std::optional<std::vector<uint64_t>> listed = ParseNumbers(text);
  if (!listed) return std::nullopt;
  return Disclosure{.kind = Disclosure::Kind::kListed, .events = *listed};
}

absl::StatusOr<std::string> OtherExport(const Arguments& arguments, const agentbox::Runs& runs,
                                        const std::string& run) {
  if (arguments.Has("atif")) return runs.ExportTrajectory(run);
  if (arguments.Has("messages")) return runs.ExportMessages(run);
  return runs.ExportPage(run, arguments.Has("allow-secrets"));
}

Exit Export(const Arguments& arguments) {
  const int others = arguments.Has("html") + arguments.Has("atif") + arguments.Has("messages");
  if (others > 1) return Fail(kUsage, "give one of --html, --atif and --messages");
  if (others > 0 &&
      (arguments.Has("events") || arguments.Has("steps") || arguments.Has("sign-with") ||
       (arguments.Has("patch") && !arguments.Has("html"))))
    return Fail(kUsage, "--events, --steps, --sign-with and --patch are for a receipt");
  const std::optional<Disclosure> disclosure = ParseDisclosure(arguments.Get("events", "all"));
  if (!disclosure) return Fail(kUsage, "--events takes all, none, or event numbers such as 0,4,9");
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const agentbox::RunResult result, runtime.runs().Get(arguments.Get("run", "last")));
  agentbox::ExportOptions options{.disclosure = *disclosure,
                                  .embed_patch = arguments.Has("patch"),
                                  .allow_secrets = arguments.Has("allow-secrets"),
                                  .embed_steps = arguments.Has("steps"),
                                  .sign_with = arguments.All("sign-with")};
  if (arguments.Has("mandate")) {
    ABX_LET(const std::string text,
            agentbox::ReadTextFile(arguments.Get("mandate"), agentbox::Credential::kMaxBytes));
    ABX_LET(options.mandate, agentbox::Credential::Parse(text));
  }
  const std::string file = arguments.Get("output", "-");
  if (others > 0) {
    ABX_LET(const std::string text, OtherExport(arguments, runtime.runs(), result.id));
    if (file == "-") {
      ABX_TRY(arguments.Has("html") ? Write(STDOUT_FILENO, text)
                                    : WriteForeign(STDOUT_FILENO, text));
    } else {
      ABX_TRY(agentbox::WriteTextFile(file, text));
    }
    return kSuccess;
  }
  if (file == "-") {
    ABX_TRY(runtime.runs().ExportTo(
        result.id, options, [](std::string_view piece) { return Write(STDOUT_FILENO, piece); }));
    return kSuccess;
  }
  ABX_TRY(runtime.runs().ExportFile(result.id, options, file));
  ABX_LET(const std::string signer, runtime.runs().Signer(result.id));
  if (arguments.json()) {
    return Print(JsonObject({{"id", agentbox::QuoteJson(result.id)},
                             {"file", agentbox::QuoteJson(file)},
                             {"signer", agentbox::QuoteJson(signer)}}));
  }
  Note(Text("Anyone can check it with:\n  abx verify-receipt ",
            OneLine(agentbox::QuoteForShell(file)), " --signer ", signer, '\n'));
  return kSuccess;
}

Exit VerifyChain(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  if (arguments.Has("checkpoint")) {
    ABX_LET(const std::string note, runtime.runs().LatestCheckpoint(arguments.Get("run")));
    return Print(note);
  }
  ABX_LET(std::vector<Verification> results,
          runtime.runs().VerifyChain(arguments.Get("run"), arguments.Get("signer")));
  if (arguments.Has("since")) {
    ABX_LET(const std::string note,
            agentbox::ReadTextFile(arguments.Get("since"), size_t{64} << 10));
    ABX_LET(Verification since, runtime.runs().VerifySince(note, arguments.Get("signer")));
    std::erase_if(results,
                  [&since](const Verification& other) { return other.stream == since.stream; });
    results.push_back(std::move(since));
  }
  for (const std::string& witness : arguments.All("witness")) {
    // What it has said since must not be missed.
    ABX_TRY(runtime.mesh().Sync());
    ABX_LET(const std::vector<Verification> witnessed, runtime.mesh().VerifyWitnessed(witness));
    for (const Verification& result : witnessed) {
      if (result.verdict != Verdict::kAltered) continue;
      std::erase_if(results,
                    [&result](const Verification& other) { return other.stream == result.stream; });
      results.push_back(result);
    }
  }
  // An interrupted run is part of an honest journal; only when asked about that run is it a "no".
  const bool whole = !arguments.Has("run");
  bool ok = true;
  uint64_t events = 0;
  std::vector<std::string> rows;
  for (const Verification& result : results) {
    ok = ok && (result.ok() || (whole && result.verdict == Verdict::kUnsealed));
    events += result.events;
    if (arguments.json()) {
      rows.push_back(result.ToJson());
    } else if (!whole || !result.ok()) {
      rows.push_back(Text(VerdictWord(result, 14), Padded(OneLine(result.stream), 14),
                          result.ok() ? Counted(result.events, "event") : OneLine(result.reason),
                          '\n'));
    }
  }
  const int status = ok ? kSuccess : kNegative;
  if (arguments.json())
    return Print(
        JsonObject({{"ok", ok ? "true" : "false"}, {"streams", Text('[', Joined(rows, ","), ']')}}),
        status);
  if (whole && ok)
    rows.push_back(Text("The journal verifies: ", Counted(results.size(), "stream"), ", ",
                        Counted(events, "event"), ".\n"));
  return Print(Joined(rows, ""), status);
}

}  // namespace

std::vector<Verb> ProofVerbs() {
  return {
      {.name = "export",
       .summary = "Write a run's signed receipt",
       .example = "abx export last -o receipt.json",
       .options = {kRun,
                   {"-o,--output", "FILE", "Where to write it (default: standard output)"},
                   {"--events", "WHICH", "all (the default), none, or numbers such as 0,4,9"},
                   {"--steps", "",
                    "Embed the steps' messages, for `abx playback`; they hold source"},
                   {"--messages", "", "Write only those messages, one a line"},
                   {"--atif", "", "Write the steps as a trajectory in ATIF, which Harbor reads"},
                   {"--html", "", "Write a page for a reviewer in place of the receipt"},
                   {"--patch", "", "Embed the patch, which is not redacted"},
                   {"--allow-secrets", "",
                    "Embed it even if it holds a secret that the box was given"},
                   {"--mandate", "FILE", "Sign for the issuer of this mandate for receipts"},
                   kSignWith,
                   kJson},
       .run = Export},
      ReceiptVerb(),
      AuditVerb(),
      {.name = "verify-chain",
       .summary = "Check the journal, or one run in it",
       .example = "abx verify-chain",
       .options = {{"run", "RUN", "An id, the start of one, or 'last' (default: everything)"},
                   {"--signer", "DID", "A key to expect besides this state directory's own"},
                   {"--checkpoint", "",
                    "Only print the latest signed checkpoint, to keep elsewhere"},
                   {"--since", "FILE",
                    "Also check that nothing up to that checkpoint was rolled back or rewritten"},
                   {"--witness", "DID",
                    "Check that against all that this witness has countersigned; may be repeated",
                    Option::Count::kMany},
                   kTrust,
                   kJson},
       .run = VerifyChain}};
}

}  // namespace abx

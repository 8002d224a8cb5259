#include "coverage/sharing.h"

#include <set>

#include "agentbox/merge.h"
#include "base/crypto.h"
#include "coverage/attachment.h"
#include "coverage/claims.h"

namespace agentbox {
namespace {

// Git gives the hook a line for each ref, whose second word is the commit, or zeros for a deletion.
constexpr std::string_view kPushLine =
    R"(commits=$(cut -d ' ' -f 2 | grep -v '^0*$' || true); [ -z "$commits" ] || abx receipts push --remote "$1" $commits)";

struct SharingPlace {
  Git git;
  std::string remote;
  bool named;  // It is no URL.
};

absl::StatusOr<SharingPlace> PlaceFor(const ShareOptions& options) {
  ABX_LET(const fs::path directory, RealPath(options.project));
  const Git git = Git::InCheckout(directory);
  const absl::StatusOr<std::string> name = RemoteFor(git, options.remote);
  if (name.ok()) return SharingPlace{git, *name, true};
  if (options.remote.find_first_of("/:") == std::string::npos) return name.status();
  return SharingPlace{git, options.remote, false};
}

std::string RefspecToFetch(const SharingPlace& place) {
  return Cat('+', kOwnReceiptRefs, "*:", kFetchedReceiptRefs,
             place.named ? place.remote : Sha256Hex(place.remote).substr(0, 12), "/*");
}

}  // namespace

absl::StatusOr<std::string> RemoteFor(const Git& git, const std::string& wanted) {
  ABX_LET(const std::string listing, git.Run({"remote"}));
  const std::vector<std::string_view> remotes = Fields(listing, '\n');
  std::string name =
      wanted.empty() ? git.Line({"config", "remote.pushDefault"}).value_or("") : wanted;
  if (name.empty()) name = remotes.size() == 1 ? remotes[0] : "origin";
  if (Has(remotes, name)) return name;
  return NotFound("this repository has no remote '", name,
                  "'; add one, or name another with --remote");
}

absl::StatusOr<Strings> RefspecsForReceipts(const Git& git, const std::string& remote,
                                            const Strings& revisions) {
  Strings command = {
      "log", "-z", "--no-show-signature", "--format=%B", "--max-count=10000", "--end-of-options"};
  Extend(command, revisions);
  command.emplace_back("--");
  ABX_LET(const Strings messages, git.Names(command));
  std::set<std::string> named;
  for (const std::string& message : messages) {
    for (const auto& entry : Claims::In(message).receipts) named.insert(entry.first);
  }
  ABX_LET(std::vector<AttachmentRef> refs, ListAttachments(git));
  std::erase_if(refs, [&named](const AttachmentRef& ref) { return !named.contains(ref.digest); });
  Strings refspecs;
  if (refs.empty()) return refspecs;
  ABX_LET(const std::string listing,
          git.Run({"ls-remote", "--", remote, Cat(kOwnReceiptRefs, '*')}));
  std::set<std::string> theirs;
  for (const std::string_view line : Fields(listing, '\n'))
    theirs.emplace(line.substr(line.find('\t') + 1));
  for (const AttachmentRef& ref : refs) {
    if (const std::string name = Cat(kOwnReceiptRefs, ref.name); theirs.insert(name).second)
      refspecs.push_back(Cat(ref.commit, ':', name));
  }
  return refspecs;
}

absl::StatusOr<Strings> PushReceipts(const ShareOptions& options, const Strings& revisions) {
  ABX_LET(const SharingPlace place, PlaceFor(options));
  ABX_LET(Strings refs, RefspecsForReceipts(place.git, place.remote,
                                            revisions.empty() ? Strings{"HEAD"} : revisions));
  if (refs.empty()) return refs;
  // The pre-push hook may be what called this.
  Strings push = {"push", "--quiet", "--no-verify", "--no-follow-tags", "--", place.remote};
  Extend(push, refs);
  ABX_TRY(place.git.Do(push));
  for (std::string& ref : refs) ref.erase(0, ref.find(':') + 1);
  return refs;
}

absl::StatusOr<Strings> FetchReceipts(const ShareOptions& options) {
  ABX_LET(const SharingPlace place, PlaceFor(options));
  ABX_LET(const std::vector<AttachmentRef> before, ListAttachments(place.git));
  ABX_TRY(place.git.Do({"fetch", "--quiet", "--no-tags", "--no-filter", "--no-write-fetch-head",
                        "--no-recurse-submodules", "--", place.remote, RefspecToFetch(place)}));
  ABX_LET(const std::vector<AttachmentRef> after, ListAttachments(place.git));
  std::set<std::string> had;
  for (const AttachmentRef& ref : before) had.insert(ref.commit);
  Strings fetched;
  for (const AttachmentRef& ref : after) {
    if (!had.contains(ref.commit)) fetched.push_back(ref.ref);
  }
  return fetched;
}

absl::Status FollowReceipts(const ShareOptions& options) {
  ABX_LET(const SharingPlace place, PlaceFor(options));
  if (!place.named)
    return Invalid("only a remote with a name can be followed; add it with `git remote add`");
  const std::string refspec = RefspecToFetch(place);
  ABX_TRY(place.git.Do({"config", "--fixed-value", "--replace-all",
                        Cat("remote.", place.remote, ".fetch"), refspec, refspec}));
  ABX_LET(const fs::path hook,
          place.git.Line({"rev-parse", "--path-format=absolute", "--git-path", "hooks/pre-push"}));
  if (Contains(ReadRegularFile(hook, size_t{1} << 20).value_or(""), "abx receipts push"))
    return absl::OkStatus();
  // A folder of hooks that the user chose may serve other repositories, or be part of this one.
  if (Exists(hook) || place.git.Do({"config", "core.hooksPath"}).ok()) {
    return absl::AlreadyExistsError(
        Cat("`git fetch` now brings receipts, but your hooks are your own; for `git push`, add "
            "this to ",
            hook, ": ", kPushLine));
  }
  ABX_TRY(MakePrivateDirectories(hook.parent_path()));
  return CreateFile(
      hook, Cat("#!/bin/sh\n# Receipts go with the commits that name them.\n", kPushLine, '\n'),
      0755);
}

}  // namespace agentbox

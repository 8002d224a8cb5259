// A pod as a bare git repository, with one commit for each change:
//   PATH             a resource
//   PATH/.container  marks a container, so that it outlasts its children
//   .prov/PATH       the last activity there, with the resource's content type and ETag

#include <fcntl.h>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/timestamp.h"
#include "record/slot_events.h"
#include "slots/built_in.h"
#include "workspace/git.h"

namespace agentbox {
namespace {

constexpr std::string_view kBranch = "refs/heads/main";
constexpr std::string_view kMarker = ".container";
// Each change is one pack, which costs fewer syncs than its objects would. They are merged in time.
constexpr size_t kMaxPacks = 40;

struct Object {
  std::string type;  // Empty if there is none.
  std::string content;
};

// Where in the tree a resource or a container lies.
std::string FileOf(std::string_view path) {
  return Cat(path.substr(1), path.ends_with('/') ? kMarker : "");
}
std::string SidecarOf(std::string_view path) { return ".prov/" + FileOf(path); }

std::string Quoted(std::string_view file) { return Cat('"', ReplaceAll(file, "\"", "\\\""), '"'); }
std::string Data(std::string_view bytes) { return Cat("data ", bytes.size(), '\n', bytes, '\n'); }
std::string Put(std::string_view file, std::string_view bytes) {
  return Cat("M 100644 inline ", Quoted(file), '\n', Data(bytes));
}

class InGit : public PodAdapter {
 public:
  InGit(fs::path directory, Git git) : directory_(std::move(directory)), git_(std::move(git)) {}

  absl::StatusOr<std::string> Write(const PodResource& resource, const PodCondition& condition,
                                    std::string_view activity) override {
    ABX_LET(const UniqueFd lock, LockFile(directory_ / "agentbox.lock"));
    const std::string& path = resource.path;
    const std::string digest =
        Sha256().Update(resource.content_type).Update("\n").Update(resource.body).FinishHex();
    const std::string etag = Cat('"', digest.substr(0, 32), '"');
    ABX_LET(Json sidecar, Json::Parse(activity));
    sidecar.Set("contentType", resource.content_type).Set("etag", etag);
    ABX_TRY(Commit(path, sidecar, [&] { return PlanWrite(resource, condition); }));
    return etag;
  }

  absl::StatusOr<PodResource> Read(std::string_view path, std::string_view version) override {
    if (!version.empty() && (version.size() < 7 || !IsLowerHex(version, version.size())))
      return Invalid("a version is a commit that the history lists");
    // The branch may move between two questions, so both are asked of one commit.
    ABX_LET(const std::string commit, version.empty() ? Head() : Cat(version));
    ABX_LET(std::vector<Object> found, Look(commit, {SidecarOf(path), FileOf(path)}));
    if (found[1].type != "blob")
      return NoResource(Cat(path, version.empty() ? "" : " at that version"));
    const Json sidecar = SidecarIn(found[0]);
    return PodResource{.content_type = sidecar["contentType"].bytes(),
                       .body = std::move(found[1].content),
                       .etag = sidecar["etag"].bytes()};
  }

  absl::Status Delete(std::string_view path, const PodCondition& condition,
                      std::string_view activity) override {
    ABX_LET(const UniqueFd lock, LockFile(directory_ / "agentbox.lock"));
    ABX_LET(const std::vector<Object> found, Look(kBranch, {SidecarOf(path)}));
    if (path.ends_with('/')) {
      ABX_LET(const Strings children, List(path));
      if (!children.empty()) return absl::AbortedError(Cat(path, " is not empty"));
    } else if (!TagIn(found[0])) {
      return NoResource(path);
    }
    ABX_TRY(CheckCondition(path, condition, TagIn(found[0])));
    ABX_LET(const Json sidecar, Json::Parse(activity));
    return Commit(path, sidecar, [path] { return Cat("D ", Quoted(FileOf(path)), '\n'); });
  }

  absl::StatusOr<Strings> List(std::string_view container) override {
    ABX_LET(const std::string commit, Head());
    Strings arguments = {"ls-tree", "-z", commit};
    if (container != "/") Extend(arguments, {"--", Cat(container.substr(1))});
    ABX_LET(const std::string listing, commit.empty() ? "" : git_.Run(arguments));
    if (listing.empty() && container != "/") return NoResource(container);
    Strings paths;
    for (const std::string_view entry : Fields(listing, '\0')) {
      const std::string path =
          Cat('/', entry.substr(entry.find('\t') + 1), entry.starts_with("040000") ? "/" : "");
      if (path != "/.prov/" && path != Cat(container, kMarker)) paths.push_back(path);
    }
    return paths;
  }

  absl::StatusOr<std::vector<PodVersion>> History(std::string_view path) override {
    ABX_LET(const std::string commit, Head());
    ABX_LET(const std::string log, commit.empty() ? ""
                                                  : git_.Run({"log", "-z", "--format=%H%n%B",
                                                              commit, "--", SidecarOf(path)}));
    std::vector<PodVersion> versions;
    for (const std::string_view entry : Fields(log, '\0')) {
      const std::vector<std::string_view> lines = Fields(entry, '\n');
      // The log also has what a container of the same name held.
      if (lines.size() != 5 || lines[1].substr(lines[1].find(' ') + 1) != path) continue;
      const auto value = [&lines](size_t line) {
        return Cat(lines[line].substr(lines[line].find(' ') + 1));
      };
      versions.push_back({.version = Cat(lines[0]),
                          .time = ParseTimestamp(value(4)).value_or(absl::Time()),
                          .deleted = lines[1].starts_with("delete"),
                          .agent = value(3),
                          .activity = value(2)});
    }
    if (versions.empty()) return NoResource(path);
    return versions;
  }

 private:
  static Json SidecarIn(const Object& object) {
    return object.type == "blob" ? Json::ParseOrNull(object.content) : Json();
  }

  // A sidecar without an ETag records a deletion.
  static std::optional<std::string> TagIn(const Object& sidecar) {
    const Json etag = SidecarIn(sidecar)["etag"];
    return etag.is_string() ? std::optional(etag.bytes()) : std::nullopt;
  }

  // Empty before the first change.
  absl::StatusOr<std::string> Head() const {
    // Only a `git gc` by the user moves the branch out of its file.
    if (const absl::StatusOr<std::string> loose = ReadFile(directory_ / kBranch, 256); loose.ok())
      return Cat(Trim(*loose));
    if (!Exists(directory_ / "packed-refs")) return "";
    return git_.Line({"rev-parse", "--verify", Cat(kBranch)});
  }

  absl::StatusOr<std::vector<Object>> Look(std::string_view commit, const Strings& files) const {
    std::vector<Object> objects(files.size());
    if (commit.empty()) return objects;
    std::string questions;
    for (const std::string& file : files) Append(questions, commit, ':', file, '\n');
    ABX_LET(const std::string answers,
            git_.Run({"cat-file", "--batch=%(objecttype) %(objectsize)"}, questions));
    std::string_view rest = answers;
    for (Object& object : objects) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      if (line.ends_with(" missing") || line.ends_with(" ambiguous")) continue;
      const uint64_t size = ParseUint(line.substr(line.find(' ') + 1)).value_or(UINT64_MAX);
      if (size >= rest.size())
        return Damaged("the pod's repository in ", directory_, " is damaged");
      object = {Cat(line.substr(0, line.find(' '))), Cat(rest.substr(0, size))};
      rest.remove_prefix(size + 1);
    }
    return objects;
  }

  // The commands that make the write, if it may be made.
  absl::StatusOr<std::string> PlanWrite(const PodResource& resource,
                                        const PodCondition& condition) const {
    const std::string& path = resource.path;
    const std::string file = FileOf(path);
    Strings asked = {SidecarOf(path), file + '/' + Cat(kMarker)};
    Strings parents;
    for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
      parents.push_back(path.substr(0, end + 1));
      asked.push_back(SidecarOf(path.substr(0, end)));
    }
    ABX_LET(const std::vector<Object> found, Look(kBranch, asked));
    if (!found[1].type.empty()) return absl::AbortedError(Cat(path, "/ is a container already"));
    std::string changes;
    for (size_t i = 0; i < parents.size(); ++i) {
      if (TagIn(found[2 + i]))
        return absl::AbortedError(Cat(parents[i].substr(0, parents[i].size() - 1),
                                      " is a resource, and cannot hold others"));
      changes += Put(FileOf(parents[i]), "");
    }
    ABX_TRY(CheckCondition(path, condition, TagIn(found[0])));
    return changes + Put(file, resource.body);
  }

  absl::Status Commit(std::string_view path, const Json& activity,
                      const std::function<absl::StatusOr<std::string>()>& plan) {
    ABX_LET(const std::string parent, Head());
    const auto what = FromJson<SlotActivity>(activity);
    const std::string& agent = what.writer.id.text;
    const std::string message =
        Cat(what.operation.text, ' ', path, "\n\nActivity: ", what.id.value_or(Fixed()).text,
            "\nAgent: ", agent, "\nTime: ", FormatTimestamp(what.started), '\n');
    // We have the pod's lock, so git's own was left by one that was killed.
    ABX_TRY(RemoveTree(directory_ / Cat(kBranch, ".lock")));
    ABX_TRY(RemoveTree(directory_ / "HEAD.lock"));
    // The plan is worked out while git starts.
    const auto commands = [&](const ByteSink& sink) -> absl::Status {
      ABX_LET(const std::string changes, plan());
      // With that feature, input that is cut short makes no commit.
      return sink(Cat("feature done\ncommit ", kBranch, "\ncommitter agentbox <", agent, "> ",
                      absl::ToUnixSeconds(absl::Now()), " +0000\n", Data(message),
                      parent.empty() ? "" : Cat("from ", parent, '\n'), changes,
                      Put(SidecarOf(path), activity.Canonical()), "done\n"));
    };
    ABX_TRY(git_.Feed({"fast-import", "--quiet"}, commands));
    // The change is stored either way.
    const auto packs = ListDirectory(AT_FDCWD, directory_ / "objects/pack");
    if (packs.ok() && packs->size() > 2 * kMaxPacks)
      git_.Run({"repack", "-d", "-n", "--quiet", "--geometric=2"}).IgnoreError();
    return absl::OkStatus();
  }

  fs::path directory_;
  Git git_;
};

}  // namespace

Made<PodAdapter> GitPods(const fs::path& directory) {
  ABX_LET(Git git, Git::Store(directory));
  return std::make_shared<InGit>(directory, std::move(git));
}

}  // namespace agentbox

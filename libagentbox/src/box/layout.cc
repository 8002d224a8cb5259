#include "box/layout.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/trees.h"
#include "box/helper_program.h"
#include "box/layout_builder.h"
#include "box/mount_guard.h"
#include "box/toolchain.h"

namespace agentbox {
namespace {

constexpr std::string_view kSecretsPath = "/run/agent-secrets";
constexpr std::string_view kInboundPath = "/run/agentbox/inbound.jsonl";
constexpr std::string_view kSystemSearchPath =
    "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";

class Planner {
 public:
  Planner(const BoxSpec& spec, const BoxPrivileges& privileges)
      : spec_(spec), privileges_(privileges), guard_(HomeDirectory(), privileges.private_paths) {}

  absl::StatusOr<Layout> Plan() {
    ABX_ASSIGN_OR_RETURN(workspace_, WritableDirectory(spec_.workspace, privileges_.own_workspace));
    ABX_ASSIGN_OR_RETURN(home_, WritableDirectory(spec_.home, privileges_.own_home));
    if (!spec_.root.empty() && !privileges_.own_root)
      ABX_RETURN_IF_ERROR(guard_.CheckInstallTree(ResolveExisting(spec_.root)));
    ABX_RETURN_IF_ERROR(AddSystem(builder_, spec_));
    ABX_RETURN_IF_ERROR(AddWritable(home_, kHomePath));
    for (const auto& [name, contents] : spec_.home_files) ABX_RETURN_IF_ERROR(Seed(name, contents));
    ABX_RETURN_IF_ERROR(AddWritable(workspace_, kWorkspacePath));
    ABX_RETURN_IF_ERROR(AddReadOnly());
    for (const auto& [name, value] : spec_.secrets) {
      const fs::path file = fs::path(kSecretsPath) / name;
      ABX_RETURN_IF_ERROR(builder_.File(file, value, "0400"));
      builder_.layout().env[name + "_FILE"] = file;
    }
    if (!privileges_.inbound.empty()) {
      builder_.layout().env["AGENTBOX_INBOUND"] = kInboundPath;
      ABX_RETURN_IF_ERROR(builder_.Bind(privileges_.inbound, kInboundPath, /*writable=*/false));
    }
    for (const auto& [path, text] : privileges_.files)
      ABX_RETURN_IF_ERROR(builder_.File(path, text));
    if (!privileges_.door.empty()) ABX_RETURN_IF_ERROR(AddDoor());
    return std::move(builder_.layout());
  }

 private:
  absl::Status AddDoor() {
    builder_.layout().env["AGENTBOX_MCP"] = kBridgePath;
    ABX_RETURN_IF_ERROR(builder_.Bind(privileges_.door, kDoorPath, /*writable=*/false));
    if (InstalledHelper().empty()) return builder_.File(kBridgePath, EmbeddedHelper(), "0555");
    builder_.Add({"--symlink", "init", kBridgePath});
    return absl::OkStatus();
  }

  bool in_place() const { return !workspace_.empty() && !privileges_.own_workspace; }

  absl::StatusOr<fs::path> WritableDirectory(const fs::path& path, bool own) const {
    if (path.empty()) return path;
    ABX_ASSIGN_OR_RETURN(fs::path real, RealPath(path));
    if (!IsDirectory(real)) return Invalid(real, " is not a directory");
    if (!own) ABX_RETURN_IF_ERROR(guard_.Check(real));
    return real;
  }

  absl::Status AddWritable(const fs::path& source, std::string_view path) {
    if (!source.empty()) {
      builder_.layout().writable.push_back(source);
      return builder_.Bind(source, path, /*writable=*/true);
    }
    builder_.Memory(path, spec_.limits.tmp, "0700");
    return absl::OkStatus();
  }

  absl::Status Seed(const fs::path& name, std::string_view contents) {
    if (name.is_absolute() || Has(name, "..")) return Invalid(name, " must be a path inside HOME");
    if (home_.empty()) return builder_.File(kHomePath / name, contents, "0600");
    if (!IsVacant(home_, name)) return absl::OkStatus();
    ABX_ASSIGN_OR_RETURN(const UniqueFd file,
                         OpenBeneath(home_, name, O_WRONLY | O_CREAT | O_EXCL));
    return WriteAll(file.get(), contents, name.native());
  }

  // bwrap must never create a path beneath a directory that a box could have written.
  bool CanCreate(const fs::path& path) const {
    return !(IsWithin(path, kWorkspacePath) && !workspace_.empty()) &&
           !(IsWithin(path, kHomePath) && !home_.empty()) && !IsWithin(kHomePath, path);
  }

  bool Covered(const fs::path& path) const {
    return IsSystemPath(path) || (in_place() && IsWithin(path, workspace_)) ||
           std::ranges::any_of(mounted_,
                               [&path](const fs::path& tree) { return IsWithin(path, tree); });
  }

  absl::Status Mount(const fs::path& path) {
    if (IsTakenByImage(spec_.root, path))
      return Refused("cannot mount ", path,
                     ": the image has that directory; put it into the image, or copy it elsewhere");
    if (Covered(path)) return absl::OkStatus();
    if (!CanCreate(path)) {
      return Refused("cannot mount ", path, ": the box's own ", kWorkspacePath, " or ", kHomePath,
                     " is there; install or copy it elsewhere");
    }
    ABX_RETURN_IF_ERROR(builder_.Bind(path, path, /*writable=*/false));
    for (const fs::path& socket :
         IsDirectory(path) ? SocketsBeneath(path) : std::vector<fs::path>()) {
      ABX_RETURN_IF_ERROR(builder_.Hide(path / socket));
    }
    mounted_.push_back(path);
    return absl::OkStatus();
  }

  void Link(const fs::path& path, const fs::path& target) {
    const auto below = [&path](const fs::path& other) { return IsWithin(other, path); };
    if (!CanCreate(path) || IsSystemPath(path) || IsTakenByImage(spec_.root, path) ||
        IsWithin(path, "/dev") || std::ranges::any_of(mounted_, below) ||
        std::ranges::any_of(mounted_,
                            [&path](const fs::path& tree) { return IsWithin(path, tree); })) {
      return;
    }
    builder_.Add({"--symlink", target.native(), path.native()});
    mounted_.push_back(path);
  }

  absl::Status AddReadOnly() {
    Toolchain tools(guard_, in_place() ? workspace_ : fs::path());
    // An absolute path into the box's own directories does not mean the host's.
    if (spec_.root.empty()) {
      if (CanCreate(spec_.argv[0])) ABX_RETURN_IF_ERROR(tools.Add(spec_.argv[0]));
      for (const std::string& program : spec_.programs) ABX_RETURN_IF_ERROR(tools.Add(program));
    }

    std::set<fs::path> mounts = tools.mounts();
    std::map<fs::path, fs::path> links = tools.links();
    std::vector<fs::path> granted;
    for (const fs::path& path : spec_.read_only) {
      ABX_ASSIGN_OR_RETURN(const fs::path real, RealPath(path));
      if (!IsSystemPath(real)) ABX_RETURN_IF_ERROR(guard_.Check(real));
      if (path.is_absolute() && path.has_filename() && path.lexically_normal() != real) {
        links[path.lexically_normal()] = real;
      }
      granted.push_back(real);
      mounts.insert(real);
    }
    for (const fs::path& path : mounts) ABX_RETURN_IF_ERROR(Mount(path));
    builder_.layout().setup.read_only = mounted_;
    if (in_place()) {
      ABX_RETURN_IF_ERROR(PrepareGuard(builder_, {.workspace = workspace_,
                                                  .home = home_,
                                                  .granted = granted,
                                                  .manifest = privileges_.manifest,
                                                  .states = privileges_.private_paths,
                                                  .git_writable = spec_.insecure_git_write}));
      // Virtual environments and build trees hold the checkout's absolute path.
      Link(workspace_, kWorkspacePath);
    }
    for (const auto& [path, target] : links) Link(path, target);

    std::vector<std::string> search;
    for (const fs::path program : spec_.programs) {
      if (program.is_absolute() && !Has(search, program.parent_path()))
        search.push_back(program.parent_path());
    }
    search.insert(search.end(), tools.path().begin(), tools.path().end());
    search.emplace_back(kSystemSearchPath);
    builder_.layout().env["PATH"] = Join(search, ":");
    return absl::OkStatus();
  }

  const BoxSpec& spec_;
  const BoxPrivileges& privileges_;
  MountGuard guard_;
  LayoutBuilder builder_;
  fs::path workspace_;
  fs::path home_;
  std::vector<fs::path> mounted_;
};

}  // namespace

absl::StatusOr<Layout> PlanLayout(const BoxSpec& spec, const BoxPrivileges& privileges) {
  return Planner(spec, privileges).Plan();
}

}  // namespace agentbox

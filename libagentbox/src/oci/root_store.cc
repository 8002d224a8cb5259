#include "oci/root_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/trees.h"
#include "oci/layer.h"
#include "oci/layout.h"

namespace agentbox {
namespace {

constexpr uint64_t kMaxImageBytes = uint64_t{64} << 30;

// A box has its own of these, and could not read what its user cannot.
bool IsOfUse(const fs::path& image, const fs::path& name) {
  constexpr std::array kUnused = {"boot", "dev", "home", "proc", "root", "run", "sys", "tmp"};
  return !Has(kUnused, name) &&
         faccessat(AT_FDCWD, (image / name).c_str(), R_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

// Changes whenever a file does, and costs no reading.
absl::StatusOr<std::string> Fingerprint(const fs::path& image) {
  Sha256 hash;
  ABX_TRY(WalkTree(image, [&](const fs::path& name, const struct stat& status) {
    if (!IsOfUse(image, name)) return false;
    hash.Update(Cat(name, '\0', status.st_dev, ' ', status.st_ino, ' ', status.st_size, ' ',
                    status.st_ctim.tv_sec, ' ', status.st_ctim.tv_nsec, '\0'));
    return true;
  }));
  return hash.FinishHex();
}

absl::Status UnpackAll(const fs::path& layout, const OciImage& image, const fs::path& root) {
  uint64_t room = kMaxImageBytes;
  for (const std::string& layer : image.layers) {
    const absl::StatusOr<std::string> digest = UnpackLayer(BlobIn(layout, layer), root, room);
    ABX_TRY(Explain("layer " + layer.substr(7, 12), digest.status()));
    if (*digest != layer) return Damaged("its layer ", layer, " does not have that digest");
  }
  return absl::OkStatus();
}

}  // namespace

bool Root::Has(const std::string& program) const {
  const UniqueFd top(open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const auto path = env.find("PATH");
  const std::string folders =
      path == env.end() ? "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin" : path->second;
  for (const std::string_view folder : Fields(folders, ':')) {
    if (OpenInRoot(top.get(), fs::path(folder) / program, O_PATH)) return true;
  }
  return false;
}

absl::StatusOr<Root> RootStore::Find(const std::string& digest) const {
  if (!IsDigest(digest)) return Invalid("an image is named by its SHA-256 digest");
  const fs::path entry = directory_ / digest.substr(7);
  const absl::StatusOr<std::string> variables = ReadFile(entry / "env", size_t{4} << 20);
  if (!variables.ok()) return NotFound("the image ", digest, " is not here");
  // Pruning goes by this.
  utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
  Root root{.directory = entry / "root", .digest = digest};
  for (const std::string_view line : Fields(*variables, '\0')) {
    const std::string name(line.substr(0, line.find('=')));
    if (IsVariableName(name) && name != "HOME" && name != line)
      root.env[name] = line.substr(name.size() + 1);
  }
  return root;
}

absl::StatusOr<Root> RootStore::Keep(const fs::path& staging, const std::string& digest,
                                     const Strings& env) const {
  // `env` marks an entry as whole, so all else is on disk first.
  ABX_LET(const UniqueFd disk, OpenFile(staging, O_RDONLY));
  syncfs(disk.get());
  ABX_TRY(CreateFile(staging / "env", Join(env, {"\0", 1}), 0600));
  const fs::path entry = directory_ / digest.substr(7);
  ABX_TRY(RemoveTree(entry));
  if (rename(staging.c_str(), entry.c_str()) != 0) return Errno("create ", entry);
  return Find(digest);
}

absl::StatusOr<Root> RootStore::AddDirectory(const fs::path& image, const fs::path& staging) const {
  if (!Exists(image / "usr") && !Exists(image / "bin"))
    return Invalid("it is neither an OCI layout nor a root directory; `abx image build` makes one");
  ABX_LET(const std::string fingerprint, Fingerprint(image));
  const fs::path note = directory_ / ("seen-" + fingerprint);
  if (absl::StatusOr<Root> known = Find(ReadFile(note, 128).value_or("")); known.ok()) return known;

  const fs::path layer = staging / "layer";
  ABX_LET(const UniqueFd out, OpenFile(layer, O_WRONLY | O_CREAT | O_EXCL));
  ABX_TRY(PackLayer(
      image, [&](std::string_view piece) { return WriteAll(out.get(), piece, layer.native()); },
      std::bind_front(IsOfUse, image)));
  uint64_t room = kMaxImageBytes;
  ABX_LET(const std::string digest, UnpackLayer(layer, staging / "root", room));
  ABX_TRY(RemoveTree(layer));
  ABX_TRY(ReplaceFile(note, digest, 0600));
  absl::StatusOr<Root> known = Find(digest);
  return known.ok() ? known : Keep(staging, digest, {});
}

absl::StatusOr<Root> RootStore::Add(const fs::path& image) const {
  std::optional<OciImage> oci;
  if (Exists(image / "index.json")) {
    ABX_LET(oci, OciImage::Read(image));
    if (absl::StatusOr<Root> known = Find(oci->digest); known.ok()) return known;
  }
  ABX_TRY(MakePrivateDirectories(directory_));
  ABX_LET(const UniqueFd lock, LockFile(directory_ / ".lock"));
  // Under the lock, one that is there was left by a process that died.
  const ScratchDirectory staging(directory_ / ".staging");
  ABX_TRY(RemoveTree(staging.path()));
  ABX_TRY(MakePrivateDirectories(staging.path() / "root"));
  if (!oci) return AddDirectory(image, staging.path());
  if (absl::StatusOr<Root> known = Find(oci->digest); known.ok()) return known;
  ABX_TRY(UnpackAll(image, *oci, staging.path() / "root"));
  return Keep(staging.path(), oci->digest, oci->config["Env"].strings());
}

}  // namespace agentbox

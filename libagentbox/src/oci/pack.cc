#include <sys/stat.h>

#include "base/trees.h"
#include "oci/layer.h"
#include "oci/libarchive.h"

namespace agentbox {
namespace {

using TarEntry = std::unique_ptr<archive_entry, void (*)(archive_entry*)>;

TarEntry EntryFor(const LibArchive& lib, const fs::path& root, const fs::path& name,
                  const struct stat& status) {
  const bool regular = S_ISREG(status.st_mode);
  const mode_t rights = regular && (status.st_mode & S_IXUSR) == 0 ? 0644 : 0755;
  TarEntry entry(lib.archive_entry_new(), lib.archive_entry_free);
  lib.archive_entry_copy_pathname(entry.get(), name.c_str());
  lib.archive_entry_set_mode(entry.get(), (status.st_mode & S_IFMT) | rights);
  lib.archive_entry_set_mtime(entry.get(), kImageEpoch, 0);
  lib.archive_entry_set_size(entry.get(), regular ? status.st_size : 0);
  if (std::error_code ignored; S_ISLNK(status.st_mode))
    lib.archive_entry_copy_symlink(entry.get(), fs::read_symlink(root / name, ignored).c_str());
  return entry;
}

struct TarOutput {
  static la_ssize_t Write(archive* /*archive*/, void* output, const void* bytes, size_t size) {
    auto& [sink, status] = *static_cast<TarOutput*>(output);
    if (status.ok()) status = sink({static_cast<const char*>(bytes), size});
    return status.ok() ? static_cast<la_ssize_t>(size) : -1;
  }

  const ByteSink& sink;
  absl::Status status = {};
};

}  // namespace

absl::Status PackLayer(const fs::path& root, const ByteSink& sink,
                       const std::function<bool(const fs::path&)>& wanted) {
  ABX_LET(const LibArchive* lib, LibArchive::Load());
  TarOutput output{sink};
  const std::unique_ptr<archive, int (*)(archive*)> tar(lib->archive_write_new(),
                                                        lib->archive_free);
  const auto check = [&](bool good) {
    if (good || !output.status.ok()) return output.status;
    return Unready("cannot pack a layer: ", lib->Complaint(tar.get()));
  };
  // This format takes names as bytes, whatever the locale.
  lib->archive_write_set_format_gnutar(tar.get());
  ABX_TRY(check(lib->archive_write_open(tar.get(), &output, nullptr, TarOutput::Write, nullptr) ==
                ARCHIVE_OK));
  const ByteSink write = [&](std::string_view piece) {
    return check(lib->archive_write_data(tar.get(), piece.data(), piece.size()) >= 0);
  };
  const auto add = [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
    const mode_t mode = status.st_mode;
    if (!(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)) || (wanted && !wanted(name)))
      return false;
    const TarEntry entry = EntryFor(*lib, root, name, status);
    ABX_TRY(check(lib->archive_write_header(tar.get(), entry.get()) >= ARCHIVE_WARN));
    if (S_ISREG(mode)) ABX_TRY(StreamFile(root / name, write));
    return true;
  };
  ABX_TRY(WalkTree(root, add));
  return check(lib->archive_write_close(tar.get()) == ARCHIVE_OK);
}

}  // namespace agentbox

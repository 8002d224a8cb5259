#include <sys/stat.h>

#include <memory>

#include "base/trees.h"
#include "oci/layer.h"
#include "oci/libarchive.h"

namespace agentbox {
namespace {

class Packer {
 public:
  Packer(const LibArchive& lib, const ByteSink& sink)
      : lib_(lib), sink_(sink), out_(lib.archive_write_new(), lib.archive_free) {}

  absl::Status Open() {
    const auto write = [](archive*, void* data, const void* bytes, size_t size) -> la_ssize_t {
      auto* self = static_cast<Packer*>(data);
      if (self->written_.ok())
        self->written_ = self->sink_({static_cast<const char*>(bytes), size});
      return self->written_.ok() ? static_cast<la_ssize_t>(size) : -1;
    };
    // This format takes names as bytes, whatever the locale.
    lib_.archive_write_set_format_gnutar(out_.get());
    return Check(lib_.archive_write_open(out_.get(), this, nullptr, write, nullptr) == ARCHIVE_OK);
  }

  absl::Status Add(const fs::path& file, const fs::path& name, const struct stat& status) {
    const bool regular = S_ISREG(status.st_mode);
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(lib_.archive_entry_new(),
                                                                         lib_.archive_entry_free);
    const mode_t rights = regular && (status.st_mode & S_IXUSR) == 0 ? 0644 : 0755;
    lib_.archive_entry_copy_pathname(entry.get(), name.c_str());
    lib_.archive_entry_set_mode(entry.get(), (status.st_mode & S_IFMT) | rights);
    lib_.archive_entry_set_mtime(entry.get(), kImageEpoch, 0);
    lib_.archive_entry_set_size(entry.get(), regular ? status.st_size : 0);
    if (std::error_code ignored; S_ISLNK(status.st_mode))
      lib_.archive_entry_copy_symlink(entry.get(), fs::read_symlink(file, ignored).c_str());
    ABX_RETURN_IF_ERROR(Check(lib_.archive_write_header(out_.get(), entry.get()) >= ARCHIVE_WARN));
    if (!regular) return absl::OkStatus();
    return StreamFile(file, [this](std::string_view piece) {
      return Check(lib_.archive_write_data(out_.get(), piece.data(), piece.size()) >= 0);
    });
  }

  absl::Status Close() { return Check(lib_.archive_write_close(out_.get()) == ARCHIVE_OK); }

 private:
  absl::Status Check(bool good) const {
    if (good || !written_.ok()) return written_;
    return Unready("cannot pack a layer: ", lib_.Complaint(out_.get()));
  }

  const LibArchive& lib_;
  const ByteSink& sink_;
  absl::Status written_;
  std::unique_ptr<archive, int (*)(archive*)> out_;
};

}  // namespace

absl::Status PackLayer(const fs::path& root, const ByteSink& sink,
                       const std::function<bool(const fs::path&)>& wanted) {
  ABX_ASSIGN_OR_RETURN(const LibArchive* lib, LibArchive::Load());
  Packer packer(*lib, sink);
  ABX_RETURN_IF_ERROR(packer.Open());
  const auto add = [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
    const mode_t mode = status.st_mode;
    if (!(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)) || (wanted && !wanted(name)))
      return false;
    ABX_RETURN_IF_ERROR(packer.Add(root / name, name, status));
    return true;
  };
  ABX_RETURN_IF_ERROR(WalkTree(root, add));
  return packer.Close();
}

}  // namespace agentbox

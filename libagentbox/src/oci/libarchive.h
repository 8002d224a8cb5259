#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/late_library.h"

namespace agentbox {

struct LibArchive : LateLibrary {
  static absl::StatusOr<const LibArchive*> Load() {
    static const LibArchive library;
    if (library.complete()) return &library;
    return Unready("images need libarchive; install the package libarchive13");
  }

  LibArchive() : LateLibrary("libarchive.so.13") {}

  std::string Complaint(archive* handle) const {
    const char* text = archive_error_string(handle);
    return text == nullptr ? "it is not a tar archive" : text;
  }

  ABX_LATE_FUNCTION(archive_error_string);
  ABX_LATE_FUNCTION(archive_free);
  ABX_LATE_FUNCTION(archive_read_new);
  ABX_LATE_FUNCTION(archive_read_support_filter_gzip);
  ABX_LATE_FUNCTION(archive_read_support_filter_zstd);
  ABX_LATE_FUNCTION(archive_read_support_format_empty);
  ABX_LATE_FUNCTION(archive_read_support_format_tar);
  ABX_LATE_FUNCTION(archive_read_open);
  ABX_LATE_FUNCTION(archive_read_next_header);
  ABX_LATE_FUNCTION(archive_read_data);
  ABX_LATE_FUNCTION(archive_entry_pathname);
  ABX_LATE_FUNCTION(archive_entry_hardlink);
  ABX_LATE_FUNCTION(archive_entry_symlink);
  ABX_LATE_FUNCTION(archive_entry_mode);
  ABX_LATE_FUNCTION(archive_entry_mtime);
  ABX_LATE_FUNCTION(archive_entry_size);
  ABX_LATE_FUNCTION(archive_write_new);
  ABX_LATE_FUNCTION(archive_write_set_format_gnutar);
  ABX_LATE_FUNCTION(archive_write_open);
  ABX_LATE_FUNCTION(archive_write_header);
  ABX_LATE_FUNCTION(archive_write_data);
  ABX_LATE_FUNCTION(archive_write_close);
  ABX_LATE_FUNCTION(archive_entry_new);
  ABX_LATE_FUNCTION(archive_entry_free);
  ABX_LATE_FUNCTION(archive_entry_copy_pathname);
  ABX_LATE_FUNCTION(archive_entry_copy_symlink);
  ABX_LATE_FUNCTION(archive_entry_set_mode);
  ABX_LATE_FUNCTION(archive_entry_set_mtime);
  ABX_LATE_FUNCTION(archive_entry_set_size);
};

}  // namespace agentbox

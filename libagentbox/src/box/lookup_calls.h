#pragma once

// The system calls that take a file's name, for the filter and for its listener.

#include <sys/syscall.h>

#include <array>
#include <cstdint>

namespace agentbox {

// Where a call has its names: the number of the argument with the directory, or -1 for the working
// one, and then that of the name. A name at -1 is the directory itself. A call with two has two
// rows.
struct LookupCall {
  enum class Use : uint8_t { kName, kListing, kMove, kProgram };

  int number = 0;
  int directory = -1;
  int name = 0;
  Use use = Use::kName;
};

// Those that the box's other filter refuses are not here.
inline constexpr auto kLookupCalls = std::to_array<LookupCall>({
    {SYS_openat, 0, 1},
    {SYS_openat2, 0, 1},
    {SYS_newfstatat, 0, 1},
    {SYS_statx, 0, 1},
    {SYS_faccessat, 0, 1},
    {SYS_faccessat2, 0, 1},
    {SYS_readlinkat, 0, 1},
    {SYS_mkdirat, 0, 1},
    {SYS_mknodat, 0, 1},
    {SYS_unlinkat, 0, 1},
    {SYS_fchmodat, 0, 1},
    {452, 0, 1},  // fchmodat2
    {SYS_fchownat, 0, 1},
    {SYS_utimensat, 0, 1},
    {SYS_name_to_handle_at, 0, 1},
    {SYS_symlinkat, 1, 2},
    {SYS_linkat, 0, 1},
    {SYS_linkat, 2, 3},
    {SYS_renameat2, 0, 1, LookupCall::Use::kMove},
    {SYS_renameat2, 2, 3, LookupCall::Use::kMove},
    {SYS_chdir},
    {SYS_truncate},
    {SYS_statfs},
    {SYS_getxattr},
    {SYS_lgetxattr},
    {SYS_listxattr},
    {SYS_llistxattr},
    {SYS_setxattr},
    {SYS_lsetxattr},
    {SYS_inotify_add_watch, -1, 1},
    {SYS_getdents64, 0, -1, LookupCall::Use::kListing},
    {SYS_execve, -1, 0, LookupCall::Use::kProgram},
    {SYS_execveat, 0, 1, LookupCall::Use::kProgram},
#ifdef SYS_renameat
    {SYS_renameat, 0, 1, LookupCall::Use::kMove},
    {SYS_renameat, 2, 3, LookupCall::Use::kMove},
#endif
#ifdef SYS_open
    {SYS_open},
    {SYS_creat},
    {SYS_stat},
    {SYS_lstat},
    {SYS_access},
    {SYS_readlink},
    {SYS_mkdir},
    {SYS_rmdir},
    {SYS_mknod},
    {SYS_unlink},
    {SYS_chmod},
    {SYS_chown},
    {SYS_lchown},
    {SYS_utime},
    {SYS_utimes},
    {SYS_futimesat, 0, 1},
    {SYS_symlink, -1, 1},
    {SYS_link},
    {SYS_link, -1, 1},
    {SYS_rename, -1, 0, LookupCall::Use::kMove},
    {SYS_rename, -1, 1, LookupCall::Use::kMove},
    {SYS_getdents, 0, -1, LookupCall::Use::kListing},
#endif
});

}  // namespace agentbox

#pragma once

// The system calls that a box may not make, for the filters and for their listener.

#include <sys/syscall.h>

#include <array>
#include <string_view>

namespace agentbox {

struct RefusedCall {
  int number = 0;
  std::string_view name;
};

#define ABX_CALL(name) \
  RefusedCall { SYS_##name, #name }
inline constexpr std::array kRefusedCalls = {
    ABX_CALL(mount),      ABX_CALL(umount2),         ABX_CALL(pivot_root),    ABX_CALL(chroot),
    ABX_CALL(fsopen),     ABX_CALL(fsconfig),        ABX_CALL(fsmount),       ABX_CALL(fspick),
    ABX_CALL(move_mount), ABX_CALL(open_tree),       ABX_CALL(mount_setattr), ABX_CALL(setns),
    ABX_CALL(bpf),        ABX_CALL(perf_event_open), ABX_CALL(userfaultfd),   ABX_CALL(keyctl),
    ABX_CALL(add_key),    ABX_CALL(request_key)};
#undef ABX_CALL

}  // namespace agentbox

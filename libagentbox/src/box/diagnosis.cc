#include "box/diagnosis.h"

#include "base/files.h"

namespace agentbox {
namespace {

bool SettingIs(const char* file, std::string_view value) {
  return Trim(ReadFile(file, 64).value_or("")) == value;
}

std::string_view NamespaceAdvice(const MachineFacts& facts) {
  if (facts.namespaces_switched_off) {
    return "user namespaces are switched off; as root, set user.max_user_namespaces=15000 and, if "
           "it exists, kernel.unprivileged_userns_clone=1 with sysctl";
  }
  if (facts.in_container) {
    return "the container forbids user namespaces; start it with --security-opt seccomp=unconfined "
           "--security-opt apparmor=unconfined --security-opt systempaths=unconfined";
  }
  if (facts.apparmor_restricts_namespaces) {
    return "AppArmor restricts user namespaces here; `abx doctor --apparmor-profile` prints a "
           "profile that permits them for the box helper alone";
  }
  return "this system does not let programs use user namespaces; run `abx doctor`";
}

}  // namespace

MachineFacts MachineFacts::Read() {
  return {.apparmor_restricts_namespaces =
              SettingIs("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"),
          .namespaces_switched_off = SettingIs("/proc/sys/user/max_user_namespaces", "0") ||
                                     SettingIs("/proc/sys/kernel/unprivileged_userns_clone", "0"),
          .in_container = Exists("/.dockerenv") || Exists("/run/.containerenv") ||
                          !GetEnv("KUBERNETES_SERVICE_HOST").empty()};
}

absl::Status DiagnoseStep(std::string_view step, int error, const MachineFacts& facts) {
  const std::string what = Cat("cannot ", step, ": ", std::generic_category().message(error));
  const bool needs_namespace = Contains(step, "namespace") || Contains(step, "map the user") ||
                               Contains(step, "loopback") || Contains(step, "devices") ||
                               Contains(step, "ports");
  if (needs_namespace && (error == EPERM || error == EACCES || error == ENOSPC || error == EROFS)) {
    return Unready("the box did not start: ", what, "; ", NamespaceAdvice(facts));
  }
  if (error == EBUSY && Contains(step, "watch"))
    return Unready("the box did not start: ", what,
                   "; the container intercepts system calls itself, so switch that off");
  return Unready("the box did not start: ", what);
}

absl::Status DiagnoseComplaint(std::string_view complaint, const MachineFacts& facts) {
  std::string_view advice = "run `abx doctor`";
  if (Contains(complaint, "Unknown option")) {
    advice = "this bwrap is too old; install bubblewrap 0.8 or later";
  } else if (Contains(complaint, "proc") && Contains(complaint, "mount") && facts.in_container) {
    advice =
        "the container masks parts of /proc; start it with --security-opt systempaths=unconfined";
  } else if (Contains(complaint, "namespace") || Contains(complaint, "uid map")) {
    advice = NamespaceAdvice(facts);
  }
  return Unready("the box did not start: ",
                 complaint.empty() ? "its helper ended early" : complaint, "; ", advice);
}

}  // namespace agentbox

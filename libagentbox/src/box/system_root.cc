// The part of a box's filesystem that is the same for every command.

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "box/layout_builder.h"
#include "box/protocol.h"
#include "box/toolchain.h"

namespace agentbox {
namespace {

constexpr size_t kMaxCopiedBytes = size_t{4} << 20;

// Of the host's /etc, only what tools need in order to work and what holds no credentials.
constexpr std::array kEtcNames = {
    "alternatives", "crypto-policies", "debian_version", "fonts",    "ld.so.cache", "localtime",
    "mime.types",   "os-release",      "protocols",      "services", "vim"};
constexpr std::array kEtcPrefixes = {"java", "php"};
constexpr std::array kEtcPaths = {"ssl/certs",     "ca-certificates/extracted", "terminfo/x",
                                  "ssl/cert.pem",  "ssl/openssl.cnf",           "pki/ca-trust",
                                  "pki/tls/certs", "pki/tls/cert.pem",          "maven/m2.conf",
                                  "maven/logging"};

constexpr std::array kCertificateVariables = {"SSL_CERT_FILE",    "NODE_EXTRA_CA_CERTS",
                                              "CURL_CA_BUNDLE",   "REQUESTS_CA_BUNDLE",
                                              "GIT_SSL_CAINFO",   "PIP_CERT",
                                              "CARGO_HTTP_CAINFO"};

// A mount costs bwrap far more than a copy, so only directories are mounted.
absl::Status AddHostPath(LayoutBuilder& builder, const fs::path& path) {
  if (IsDirectory(path)) {
    builder.Add({"--ro-bind", path.native(), path.native()});
  } else if (const absl::StatusOr<fs::path> real = RealPath(path);
             real.ok() && IsSystemPath(*real)) {
    builder.Add({"--symlink", real->native(), path.native()});
  } else if (const absl::StatusOr<std::string> contents = ReadFile(path, kMaxCopiedBytes);
             contents.ok()) {
    return builder.File(path, *contents);
  }
  return absl::OkStatus();
}

absl::Status AddEtc(LayoutBuilder& builder) {
  const fs::path etc = "/etc";
  for (const std::string& name :
       ListDirectory(AT_FDCWD, etc).value_or(std::vector<std::string>())) {
    const auto starts = [&name](const char* prefix) { return name.starts_with(prefix); };
    if (Has(kEtcNames, name) || std::ranges::any_of(kEtcPrefixes, starts)) {
      ABX_RETURN_IF_ERROR(AddHostPath(builder, etc / name));
    }
  }
  for (const char* path : kEtcPaths) ABX_RETURN_IF_ERROR(AddHostPath(builder, etc / path));

  const unsigned user = protocol::kBoxUser;
  const std::array<std::pair<const char*, std::string>, 6> generated = {{
      {"passwd", Cat("agent:x:", user, ':', user, ":Agent:", kHomePath, ':', BoxShell(),
                     "\nnobody:x:65534:65534::/nonexistent:/bin/false\n")},
      {"group", Cat("agent:x:", user, ":\nnogroup:x:65534:\n")},
      {"hosts", "127.0.0.1 localhost agentbox\n::1 ip6-localhost\n"},
      {"resolv.conf", "nameserver 127.0.0.1\n"},
      {"nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
      {"gitconfig",
       "[user]\nname = Agent\nemail = agent@agentbox.invalid\n[safe]\ndirectory = *\n"},
  }};
  for (const auto& [name, contents] : generated)
    ABX_RETURN_IF_ERROR(builder.File(etc / name, contents));
  return absl::OkStatus();
}

// Where the host trusts a company's authority through a variable, so must the box.
absl::Status AddCertificates(LayoutBuilder& builder) {
  std::map<fs::path, std::string> inside;
  for (const char* variable : kCertificateVariables) {
    const absl::StatusOr<fs::path> file = RealPath(GetEnv(variable));
    if (!file.ok()) continue;
    if (IsSystemPath(*file) || IsWithin(*file, "/etc/ssl/certs")) inside[*file] = *file;
    if (!inside.contains(*file)) {
      const std::string contents = ReadFile(*file, kMaxCopiedBytes).value_or("");
      if (!Contains(contents, "CERTIFICATE-----") || Contains(contents, "PRIVATE KEY")) continue;
      const std::string copy = Cat("/run/agentbox/ca-", inside.size(), ".pem");
      ABX_RETURN_IF_ERROR(builder.File(copy, contents));
      inside[*file] = copy;
    }
    builder.layout().env[variable] = inside[*file];
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view BoxShell() { return Exists("/bin/bash") ? "/bin/bash" : "/bin/sh"; }

absl::Status AddSystem(LayoutBuilder& builder, const Limits& limits) {
  builder.Add({"--ro-bind", "/usr", "/usr"});
  for (const char* path : {"/bin", "/sbin", "/lib", "/lib32", "/lib64"}) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (!not_a_link) {
      builder.Add({"--symlink", target.native(), path});
    } else if (IsDirectory(path)) {
      builder.Add({"--ro-bind", path, path});
    }
  }
  ABX_RETURN_IF_ERROR(AddEtc(builder));
  ABX_RETURN_IF_ERROR(AddCertificates(builder));
  // A root caller's box user is the host's root, and could otherwise write /proc/sys.
  builder.Add({"--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"});
  builder.Memory("/dev/shm", limits.tmp, "1777");
  builder.Add({"--remount-ro", "/dev"});
  builder.Memory("/tmp", limits.tmp, "1777");
  return absl::OkStatus();
}

}  // namespace agentbox

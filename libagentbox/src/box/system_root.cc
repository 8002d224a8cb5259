// The part of a box's filesystem that is the same for every command.

#include <fcntl.h>

#include "base/encoding.h"
#include "box/layout.h"
#include "box/protocol.h"
#include "box/toolchain.h"

namespace agentbox {
namespace {

constexpr size_t kMaxCopiedBytes = size_t{4} << 20;

// Of the host's /etc, only what tools need in order to work and what holds no credentials.
constexpr std::array kEtcNames = {"alternatives",   "chromium.d", "ImageMagick-6",
                                  "ImageMagick-7",  "texmf",      "crypto-policies",
                                  "debian_version", "fonts",      "ld.so.cache",
                                  "localtime",      "mime.types", "os-release",
                                  "protocols",      "services",   "vim",
                                  "timezone",       "gdb",        "gradle"};
constexpr std::array kEtcPrefixes = {"java", "php"};
constexpr std::array kEtcPaths = {"ssl/certs",     "ca-certificates/extracted", "terminfo/x",
                                  "ssl/cert.pem",  "ssl/openssl.cnf",           "pki/ca-trust",
                                  "pki/tls/certs", "pki/tls/cert.pem",          "maven/m2.conf",
                                  "maven/logging"};

constexpr std::array kCertificateVariables = {"SSL_CERT_FILE",     "NODE_EXTRA_CA_CERTS",
                                              "CURL_CA_BUNDLE",    "REQUESTS_CA_BUNDLE",
                                              "GIT_SSL_CAINFO",    "PIP_CERT",
                                              "CARGO_HTTP_CAINFO", "npm_config_cafile"};

// What a box never takes from an image.
constexpr std::array kOwnDirectories = {".etc", "dev", "etc", "home", "proc",
                                        "root", "run", "sys", "tmp",  "workspace"};

// A link stays a link, and a directory is mounted.
void AddAsItIs(Layout& layout, const fs::path& source, const fs::path& path) {
  std::error_code not_a_link;
  const fs::path target = fs::read_symlink(source, not_a_link);
  if (!not_a_link) {
    layout.Add({"--symlink", target.native(), path.native()});
  } else if (IsDirectory(source)) {
    layout.Add({"--ro-bind", source.native(), path.native()});
  }
}

// A mount costs bwrap far more than a copy, so only directories are mounted.
absl::Status AddHostPath(Layout& layout, const fs::path& path) {
  if (IsDirectory(path)) {
    layout.Add({"--ro-bind", path.native(), path.native()});
  } else if (const absl::StatusOr<fs::path> real = RealPath(path);
             real.ok() && IsSystemPath(*real)) {
    layout.Add({"--symlink", real->native(), path.native()});
  } else if (const absl::StatusOr<std::string> contents = ReadFile(path, kMaxCopiedBytes);
             contents.ok()) {
    return layout.File(path, *contents);
  }
  return absl::OkStatus();
}

absl::Status AddHostSystem(Layout& layout) {
  layout.Add({"--ro-bind", "/usr", "/usr"});
  for (const char* path : {"/bin", "/sbin", "/lib", "/lib32", "/lib64"})
    AddAsItIs(layout, path, path);
  const fs::path etc = "/etc";
  for (const std::string& name : NamesIn(etc)) {
    const auto starts = [&name](const char* prefix) { return name.starts_with(prefix); };
    if (Has(kEtcNames, name) || std::ranges::any_of(kEtcPrefixes, starts)) {
      ABX_TRY(AddHostPath(layout, etc / name));
    }
  }
  for (const char* path : kEtcPaths) ABX_TRY(AddHostPath(layout, etc / path));
  return absl::OkStatus();
}

std::map<std::string, std::string> GeneratedEtc(std::string_view shell) {
  const unsigned user = protocol::kBoxUser;
  return {
      {"passwd", Cat("agent:x:", user, ':', user, ":Agent:", kHomePath, ':', shell,
                     "\nnobody:x:65534:65534::/nonexistent:/bin/false\n")},
      {"group", Cat("agent:x:", user, ":\nnogroup:x:65534:\n")},
      {"hosts", "127.0.0.1 localhost agentbox\n::1 ip6-localhost\n"},
      {"resolv.conf", "nameserver 127.0.0.1\n"},
      {"nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
      {"gitconfig",
       "[user]\nname = Agent\nemail = agent@agentbox.invalid\n[safe]\ndirectory = *\n"},
  };
}

absl::Status AddImage(Layout& layout, const fs::path& root) {
  ABX_LET(const Strings names, ListDirectory(AT_FDCWD, root));
  for (const std::string& name : names) {
    if (!Has(kOwnDirectories, name)) AddAsItIs(layout, root / name, "/" + name);
  }
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(root / "etc", ignored))) return absl::OkStatus();
  // Links cost less than mounts. It lies as deep as /etc, so that its own relative links hold.
  layout.Add({"--ro-bind", (root / "etc").native(), "/.etc"});
  ABX_LET(const Strings settings, ListDirectory(AT_FDCWD, root / "etc"));
  const auto generated = GeneratedEtc("");
  for (const std::string& name : settings) {
    if (!generated.contains(name)) layout.Add({"--symlink", "/.etc/" + name, "/etc/" + name});
  }
  return absl::OkStatus();
}

absl::Status AddDevices(Layout& layout, const std::vector<fs::path>& devices) {
  for (const fs::path& device : devices) {
    std::vector<fs::path> nodes = {device};
    for (const std::string& name : NamesIn(device)) nodes.push_back(device / name);
    std::erase_if(nodes, [](const fs::path& node) {
      std::error_code ignored;
      return !fs::is_character_file(fs::symlink_status(node, ignored));
    });
    if (nodes.empty() || !IsWithin(device, "/dev") || device != ResolveExisting(device))
      return Refused("will not show ", device, " to a box: it is not a character device in /dev");
    for (const fs::path& node : nodes) layout.Add({"--dev-bind", node.native(), node.native()});
  }
  // GPU drivers read their settings there.
  if (!devices.empty()) layout.Add({"--ro-bind", "/sys", "/sys"});
  return absl::OkStatus();
}

// Empty if the file has anything else to give away.
std::string CertificatesIn(const fs::path& file) {
  std::string contents = ReadFile(file, kMaxCopiedBytes).value_or("");
  return Contains(contents, "CERTIFICATE-----") && !Contains(contents, "PRIVATE KEY") ? contents
                                                                                      : "";
}

// Where the host trusts a company's authority through a variable, so must the box.
absl::Status AddCertificates(Layout& layout, bool host_system) {
  std::map<fs::path, std::string> inside;
  for (const char* variable : kCertificateVariables) {
    const absl::StatusOr<fs::path> file = RealPath(GetEnv(variable));
    if (!file.ok()) continue;
    if (host_system && (IsSystemPath(*file) || IsWithin(*file, "/etc/ssl/certs")))
      inside[*file] = *file;
    if (!inside.contains(*file)) {
      const std::string contents = CertificatesIn(*file);
      if (contents.empty()) continue;
      const std::string copy = Cat("/run/agentbox/ca-", inside.size(), ".pem");
      ABX_TRY(layout.File(copy, contents));
      inside[*file] = copy;
    }
    layout.env[variable] = inside[*file];
  }
  return absl::OkStatus();
}

// The certificates of a PEM bundle as a Java key store. It needs no digest, having no password.
std::string JavaKeyStore(std::string_view bundle) {
  const auto number = [](size_t value, int bytes) {
    std::string text;
    while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
    return text;
  };
  const auto counted = [&](std::string_view text, int bytes) {
    return number(text.size(), bytes).append(text);
  };
  std::set<std::string> certificates;
  std::string text;
  for (const std::string_view line : Fields(bundle, '\n')) {
    if (line.starts_with("-----END CERTIFICATE"))
      certificates.insert(FromBase64(text).value_or(""));
    text = line.starts_with("-----") ? "" : text.append(Trim(line));
  }
  certificates.erase("");
  std::string store = Cat(number(0xfeedfeed, 4), number(2, 4), number(certificates.size(), 4));
  for (const std::string& certificate : certificates) {
    Append(store, number(2, 4), counted(Cat(store.size()), 2), number(0, 8), counted("X.509", 2),
           counted(certificate, 4));
  }
  return store;
}

// One bundle of `authority`, the system's authorities and those of the host's variables.
absl::Status AddAuthority(Layout& layout, const fs::path& root, std::string_view authority) {
  std::set<fs::path> files;
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/cert.pem", "/etc/ssl/cert.pem"}) {
    const fs::path file = ResolveExisting(Cat(root, path));
    if (root.empty() || IsWithin(file, root)) files.insert(file);
  }
  for (const char* variable : kCertificateVariables)
    files.insert(RealPath(GetEnv(variable)).value_or(""));
  std::string bundle(authority);
  for (const fs::path& file : files) bundle += CertificatesIn(file) + '\n';
  const std::string path = "/run/agentbox/ca.pem";
  for (const char* variable : kCertificateVariables) layout.env[variable] = path;
  layout.env["JAVA_TOOL_OPTIONS"] = "-Djavax.net.ssl.trustStore=/run/agentbox/ca.jks";
  ABX_TRY(layout.File("/run/agentbox/ca.jks", JavaKeyStore(bundle)));
  return layout.File(path, bundle);
}

}  // namespace

bool IsTakenByImage(const fs::path& root, const fs::path& path) {
  const fs::path top = path.has_relative_path() ? *path.relative_path().begin() : "etc";
  return !root.empty() && (top == "etc" || (!Has(kOwnDirectories, top) && Exists(root / top)));
}

absl::Status AddSystem(Layout& layout, const BoxSpec& spec, std::string_view authority) {
  const fs::path& root = spec.root;
  const Limits& limits = spec.limits;
  ABX_TRY(root.empty() ? AddHostSystem(layout) : AddImage(layout, root));
  const std::string shell = Exists(Cat(root, "/bin/bash")) ? "/bin/bash" : "/bin/sh";
  layout.env["SHELL"] = shell;
  for (const auto& [name, contents] : GeneratedEtc(shell))
    ABX_TRY(layout.File("/etc/" + name, contents));
  ABX_TRY(authority.empty() ? AddCertificates(layout, root.empty())
                            : AddAuthority(layout, root, authority));
  // A root caller's box user is the host's root, and could otherwise write /proc/sys.
  layout.Add({"--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"});
  layout.Memory("/dev/shm", limits.tmp, "1777");
  ABX_TRY(AddDevices(layout, spec.devices));
  layout.Add({"--remount-ro", "/dev"});
  layout.Memory("/tmp", limits.tmp, "1777");
  // An image's /var is read-only, so nothing can be made in it.
  std::error_code ignored;
  if (!IsTakenByImage(root, "/var") ||
      (fs::is_directory(fs::symlink_status(root / "var", ignored)) &&
       fs::is_directory(fs::symlink_status(root / "var/tmp", ignored))))
    layout.Memory("/var/tmp", limits.tmp, "1777");
  return AddMachine(layout, spec);
}

}  // namespace agentbox

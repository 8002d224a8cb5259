#include <fcntl.h>
#include <sys/stat.h>

#include "base/encoding.h"
#include "base/subprocess.h"
#include "base/trees.h"
#include "image/sources.h"
#include "oci/layer.h"
#include "oci/layout.h"

namespace agentbox {
namespace {

constexpr std::string_view kKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
constexpr size_t kDownloadsAtOnce = 100;

// Adds the user, and removes what would differ from one build or machine to the next.
constexpr std::string_view kFinish = R"(--customize-hook=cd "$1" &&
echo agent:x:1000:1000::/var/lib/agentbox:/bin/bash >> etc/passwd && echo agent:x:1000: >> etc/group &&
install -d -o 1000 -g 1000 -m 700 var/lib/agentbox &&
rm -rf var/cache/fontconfig/* var/log/* var/lib/dbus/machine-id etc/apt/sources.list etc/apt/sources.list.d/* &&
rm -f etc/hostname etc/resolv.conf)";

std::string Base(std::string_view mirror) {
  mirror = Trim(mirror);
  return Cat(mirror.substr(0, mirror.find_last_not_of('/') + 1), '/');
}

// A line of `apt-get --print-uris`: 'URL' FILE SIZE SHA256:HASH
absl::StatusOr<Json> Pin(std::string_view line, const ImageSettings& settings) {
  const std::vector<std::string_view> words = Fields(line, ' ');
  std::string_view url = words[0].substr(1, words[0].size() - 2);
  std::string_view hash = words.back();
  const bool main = Consume(url, Base(settings.mirror));
  if ((!main && !Consume(url, Base(settings.security_mirror))) || !Consume(hash, "SHA256:"))
    return Unready("apt gave no SHA-256 for ", words[0]);
  Json entry = Json::Object({{"path", PercentDecode(url)}, {"sha256", hash}});
  return main ? entry : entry.Set("security", true);
}

fs::path Cached(const fs::path& cache, const Json& entry) {
  return cache / Cat(entry["sha256"].str(), ".deb");
}

// Returns the packages' names.
absl::StatusOr<Strings> MakeRepository(const Json& locked, const fs::path& cache,
                                       const fs::path& directory) {
  ABX_TRY(MakePrivateDirectories(directory));
  std::string index;
  Strings names;
  for (const Json& entry : locked.items()) {
    const fs::path file = directory / Cached("", entry);
    ABX_TRY(CopyTree(Cached(cache, entry), file));
    ABX_LET(const std::string control, RunTool({"dpkg-deb", "--field", file}, ToolEnvironment()));
    std::error_code ignored;
    Append(index, control, "Filename: ./", file.filename(),
           "\nSize: ", fs::file_size(file, ignored), "\nSHA256: ", entry["sha256"].str(), "\n\n");
    for (std::string_view line : Fields(control, '\n')) {
      if (Consume(line, "Package: ")) names.emplace_back(line);
    }
    chmod(file.c_str(), 0644);
  }
  ABX_TRY(WriteScratchFile(directory / "Packages", index));
  // Without root, mmdebstrap reads these as another user.
  chmod((directory / "Packages").c_str(), 0644);
  for (const fs::path& path : {directory, directory.parent_path()}) chmod(path.c_str(), 0755);
  return names;
}

}  // namespace

Strings ToolEnvironment() {
  Strings env =
      VariablesStartingWith({"HOME=", "TMPDIR=", "http_proxy=", "https_proxy=", "no_proxy=",
                             "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=", "SSL_CERT_",
                             "NODE_EXTRA_CA_CERTS=", "npm_config_", "NPM_CONFIG_"});
  // apt reads only the lower-case names.
  for (const std::string name : {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
    if (GetEnv(Lower(name)).empty() && !GetEnv(name).empty())
      env.push_back(Cat(Lower(name), '=', GetEnv(name)));
  }
  Extend(env, {"LC_ALL=C.UTF-8", Cat("PATH=", GetEnv("PATH"), ":/usr/sbin:/sbin")});
  return env;
}

absl::StatusOr<Json> ResolveDebian(const ImageSettings& settings, const Strings& wanted,
                                   const fs::path& scratch) {
  if (!Exists(kKeyring))
    return Unready("building needs Debian's keys; install the package debian-archive-keyring");
  const fs::path apt = scratch / "apt";
  for (const char* name : {"lists/partial", "archives/partial", "none"})
    ABX_TRY(MakePrivateDirectories(apt / name));
  const std::string deb = Cat("deb [arch=", kArchitecture, " signed-by=", kKeyring, "] ");
  std::string sources = Cat(deb, Base(settings.mirror), ' ', settings.suite, " main\n");
  if (!settings.security_mirror.empty())
    Append(sources, deb, Base(settings.security_mirror), ' ', settings.suite, "-security main\n");
  ABX_TRY(WriteScratchFile(apt / "sources.list", sources));
  ABX_TRY(WriteScratchFile(apt / "status", ""));
  // Read before anything else, so that this machine's own settings and hooks play no part.
  ABX_TRY(WriteScratchFile(
      apt / "config",
      ReplaceAll(R"(Dir::Etc "@"; Dir::Etc::Parts "@/none"; Dir::Etc::SourceParts "@/none";
Dir::State "@"; Dir::State::status "@/status"; Dir::Cache "@"; APT::Sandbox::User "root";
APT::Install-Recommends "false"; APT::Update::Error-Mode "any"; Acquire::Languages "none";
Acquire::ForceHash "sha256";
)",
                 "@", apt.native())));
  Strings env = ToolEnvironment();
  env.push_back(Cat("APT_CONFIG=", apt / "config"));
  ABX_TRY(RunTool({"apt-get", "-qq", "update"}, env).status());
  Strings argv = {"apt-get", "-qq", "--print-uris", "install", "?essential", "mawk"};
  Extend(argv, wanted);
  ABX_LET(const std::string listing, RunTool(argv, env));
  Json::Array pins;
  for (const std::string_view line : Fields(listing, '\n')) {
    if (!line.starts_with('\'')) continue;
    ABX_LET(pins.emplace_back(), Pin(line, settings));
  }
  std::ranges::sort(pins, {}, [](const Json& pin) { return pin["path"].str(); });
  return pins;
}

absl::Status FetchDebian(const ImageSettings& settings, const Json& locked, const fs::path& cache) {
  ABX_TRY(MakePrivateDirectories(cache));
  ABX_LET(const UniqueFd lock, LockFile(cache / ".lock"));
  std::vector<Json> missing;
  for (const Json& entry : locked.items()) {
    // A lock file arrives with a clone, and may name nothing but the mirror's packages.
    const std::string_view path = entry["path"].str();
    if (!IsLowerHex(entry["sha256"].str(), 64) || !IsWord(path, "/._+~-") ||
        !path.starts_with("pool/") || Contains(path, "/../"))
      return Invalid("this is no package of Debian's: ", entry.Canonical().substr(0, 300));
    const fs::path file = Cached(cache, entry);
    if (HashOfFile(file).value_or("") == entry["sha256"].str()) {
      utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
    } else {
      ABX_TRY(RemoveTree(file));
      missing.push_back(entry);
    }
  }
  for (size_t first = 0; first < missing.size(); first += kDownloadsAtOnce) {
    Strings argv = {"/usr/lib/apt/apt-helper", "-qq", "-oAPT::Sandbox::User=root", "download-file"};
    for (const Json& entry :
         std::span(missing).subspan(first, std::min(kDownloadsAtOnce, missing.size() - first))) {
      const std::string& mirror =
          entry["security"].is_true() ? settings.security_mirror : settings.mirror;
      Extend(argv, {Cat(Base(mirror), entry["path"].str()), Cached(cache, entry),
                    Cat("SHA256:", entry["sha256"].str())});
    }
    ABX_TRY(RunTool(argv, ToolEnvironment()).status());
  }
  return absl::OkStatus();
}

absl::Status InstallDebian(const Json& locked, const fs::path& cache, const fs::path& scratch,
                           const ByteSink& sink) {
  const fs::path repository = scratch / "repository";
  ABX_LET(const Strings names, MakeRepository(locked, cache, repository));
  Strings env = ToolEnvironment();
  env.push_back(Cat("SOURCE_DATE_EPOCH=", kImageEpoch));
  // The user's umask would otherwise reach the image.
  return RunTool({"sh", "-c", "umask 022 && exec mmdebstrap \"$@\"", "mmdebstrap", "--quiet",
                  "--variant=essential", "--format=tar", "--skip=output/dev",
                  "--include=" + Join(names, ","), "--dpkgopt=path-exclude=/usr/share/man/*",
                  "--dpkgopt=path-exclude=/usr/share/locale/*",
                  "--dpkgopt=path-exclude=/usr/share/doc/*",
                  "--dpkgopt=path-include=/usr/share/doc/*/copyright", Cat(kFinish), "", "-",
                  Cat("deb [trusted=yes] copy:", repository, " ./")},
                 env, "", sink)
      .status();
}

}  // namespace agentbox

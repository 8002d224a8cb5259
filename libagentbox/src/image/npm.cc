#include <unistd.h>

#include "base/subprocess.h"
#include "image/sources.h"
#include "oci/layout.h"

namespace agentbox {
namespace {

constexpr std::string_view kModules = "node_modules/";
constexpr std::string_view kCpu = kArchitecture == "amd64" ? "x64" : "arm64";

absl::Status Npm(const fs::path& directory, Strings argv) {
  argv.insert(argv.begin(),
              {"npm", "--prefix", directory, "--ignore-scripts", "--no-audit", "--no-fund",
               "--no-update-notifier", "--loglevel=error", "--omit-lockfile-registry-resolved"});
  return RunTool(std::move(argv), ToolEnvironment()).status();
}

// A lock file arrives with a clone, and may name nothing but the registry's packages.
absl::Status CheckPins(const Json& locked) {
  for (const auto& [path, entry] : locked.members()) {
    const bool pinned = entry["integrity"].is_string() || entry["inBundle"].is_true();
    if (!path.empty() && (!path.starts_with(kModules) || Contains(path, "..") || !pinned ||
                          !entry["resolved"].is_null() || !entry["link"].is_null() ||
                          !IsWord(entry["version"].str(), ".+-")))
      return Invalid(path, " is not a package of the registry with a hash");
  }
  return absl::OkStatus();
}

// Packages name optional ones that were never published, and `npm ci` would miss those in the lock.
Json WithoutPhantoms(const Json& packages) {
  // As Node looks for it.
  const auto found = [&packages](const fs::path& from, const Json::Member& wanted) {
    const bool exact = IsWord(wanted.second.str(), ".-") && IsDigit(wanted.second.str()[0]);
    for (fs::path above = from;; above = above.parent_path()) {
      const Json& entry = packages[(above / kModules / wanted.first).native()];
      if (entry.is_object()) return !exact || entry["version"] == wanted.second;
      if (above.empty()) return false;
    }
  };
  Json kept = packages;
  for (const auto& [path, entry] : packages.members()) {
    for (const auto& optional : entry["optionalDependencies"].members()) {
      if (!found(path, optional))
        kept.Find(path)->Find("optionalDependencies")->Erase(optional.first);
    }
  }
  return kept;
}

absl::Status LinkPrograms(const Json& programs, const fs::path& local) {
  ABX_TRY(MakePrivateDirectories(local / "bin"));
  for (const auto& [name, program] : programs.members()) {
    const fs::path target =
        "../lib/agentbox/node_modules/" + ReplaceAll(program.str(), "{cpu}", kCpu);
    if (!IsWord(name, "._-") || !Exists(local / "bin" / target))
      return Unready("the program ", name, " is not at ", program.str(),
                     "; pin an earlier version in image.npm");
    if (symlink(target.c_str(), (local / "bin" / name).c_str()) != 0) return Errno("link ", name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Json> ResolveNpm(const Strings& wanted, const fs::path& scratch) {
  if (wanted.empty()) return Json::Object();
  const fs::path directory = scratch / "npm";
  ABX_TRY(MakePrivateDirectories(directory));
  ABX_TRY(WriteScratchFile(directory / "package.json", R"({"name":"tools"})"));
  Strings argv = {"install", "--package-lock-only", "--save-exact", "--lockfile-version=3"};
  Extend(argv, wanted);
  ABX_TRY(Npm(directory, argv));
  ABX_LET(const std::string text, ReadFile(directory / "package-lock.json", size_t{32} << 20));
  ABX_LET(const Json lock, Json::Parse(text));
  ABX_TRY(CheckPins(lock["packages"]));
  return WithoutPhantoms(lock["packages"]);
}

absl::Status InstallNpm(const Json& locked, const Json& links, const fs::path& root) {
  ABX_TRY(CheckPins(locked));
  const fs::path directory = root / "usr/local/lib/agentbox";
  const Json& top = locked[""]["dependencies"];
  const Json lock = Json::Object({{"name", "tools"}, {"lockfileVersion", 3}, {"packages", locked}});
  ABX_TRY(MakePrivateDirectories(directory));
  ABX_TRY(WriteScratchFile(directory / "package.json",
                           Json::Object({{"name", "tools"}, {"dependencies", top}}).Canonical()));
  ABX_TRY(WriteScratchFile(directory / "package-lock.json", lock.Canonical()));
  ABX_TRY(Npm(directory, {"ci"}));
  // It differs with npm's version.
  ABX_TRY(RemoveTree(directory / "node_modules/.package-lock.json"));
  Json programs = Json::Object();
  for (const auto& package : top.members()) {
    for (const auto& program : locked["node_modules/" + package.first]["bin"].members())
      programs.Set(program.first, ".bin/" + program.first);
  }
  for (const auto& [name, target] : links.members()) programs.Set(name, target);
  return LinkPrograms(programs, root / "usr/local");
}

}  // namespace agentbox

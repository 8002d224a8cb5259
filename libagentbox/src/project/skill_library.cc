#include "project/skill_library.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agentbox/text.h"
#include "base/trees.h"
#include "manifest/catalogue.h"
#include "manifest/recipes.h"

namespace agentbox {
namespace {

constexpr size_t kMaxSkillTextBytes = size_t{256} << 10;
constexpr size_t kMaxSkillBytes = size_t{1} << 20;
constexpr size_t kMaxFilesOfASkill = 50;
// Each takes a descriptor when a box starts.
constexpr size_t kMaxAddedFiles = 300;

using Files = std::map<std::string, std::string>;

fs::path LibraryOf(const State& state) { return state.directory() / "skills"; }

// A top-level scalar of YAML front matter, on one line or folded over several.
std::string FrontMatter(std::string_view text, std::string_view key) {
  const std::vector<std::string_view> lines = Split(Trim(text), '\n');
  if (Trim(lines[0]) != "---") return "";
  std::vector<std::string_view> parts;
  bool inside = false;
  for (size_t i = 1; i < lines.size() && Trim(lines[i]) != "---"; ++i) {
    std::string_view line = lines[i];
    if (!line.starts_with(' ') && !Trim(line).empty()) inside = Consume(line, Cat(key, ':'));
    line = Trim(line);
    if (inside && !line.empty() && !(parts.empty() && Contains(">|", line.substr(0, 1))))
      parts.push_back(line);
  }
  std::string value = Join(parts, " ");
  if (value.size() < 2 || value[0] != value.back() || !Contains("\"'", {value.data(), 1}))
    return value;
  if (value[0] == '\'') return ReplaceAll(value.substr(1, value.size() - 2), "''", "'");
  return Json::Parse(value).value_or(value.substr(1, value.size() - 2)).bytes();
}

absl::StatusOr<Files> FilesOf(const fs::path& folder) {
  Files files;
  size_t bytes = 0;
  ABX_TRY(WalkTree(
      folder, [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
        if (name.filename() == ".git") return false;
        if (S_ISDIR(status.st_mode)) return true;
        if (!S_ISREG(status.st_mode))
          return Invalid(name, " is a link or a device; copy the file in its place");
        bytes += static_cast<size_t>(status.st_size);
        if (files.size() == kMaxFilesOfASkill || bytes > kMaxSkillBytes)
          return TooLarge(
              "it is over the limit of 50 files or 1 MiB; list it in tools.skill_folders instead");
        ABX_LET(files[name], ReadFile(folder / name, kMaxSkillBytes));
        return true;
      }));
  return files;
}

absl::StatusOr<Files> Admit(const Skill& skill) {
  ABX_TRY(CheckSkillName(skill.name));
  if (skill.description.empty())
    return Invalid("its SKILL.md must start with front matter that has a name and a description");
  ABX_LET(Files files, FilesOf(skill.folder));
  // Not every agent reads a byte-order mark or carriage returns.
  files["SKILL.md"] = ReplaceAll(skill.text, "\r\n", "\n");
  return files;
}

absl::Status Install(const fs::path& folder, const Files& files) {
  ABX_LET(const ScratchDirectory staging, ScratchDirectory::In(folder.parent_path()));
  for (const auto& [name, contents] : files) {
    ABX_TRY(MakePrivateDirectories((staging.path() / name).parent_path()));
    ABX_TRY(CreateFile(staging.path() / name, contents, 0600));
  }
  return staging.Replace(folder);
}

}  // namespace

absl::Status CheckSkillName(std::string_view name) {
  if (name.size() <= 64 && IsWord(name, "-") && std::ranges::none_of(name, IsUpper) &&
      !name.starts_with('-') && !name.ends_with('-') && !Contains(name, "--"))
    return absl::OkStatus();
  return Invalid("a skill's name is up to 64 lower-case letters, digits and single hyphens");
}

std::string Skill::ToJson() const {
  return Json::Object({{"name", name},
                       {"description", description},
                       {"source", source},
                       {"folder", OrNull(folder.native())},
                       {"text", text}})
      .Canonical();
}

Skill SkillOf(const Json& capability) {
  const std::string name = capability["name"].bytes();
  return {.name = name,
          .description = capability["summary"].bytes(),
          .source = "capability",
          .text = Cat("---\nname: ", name, "\ndescription: ", capability["summary"].Canonical(),
                      "\n---\n\n", capability["skill"].str(), '\n')};
}

absl::StatusOr<std::vector<Skill>> SkillsIn(const fs::path& folder, std::string_view source) {
  ABX_LET(const fs::path real, RealPath(folder));
  std::vector<fs::path> folders = {real};
  if (!Exists(real / "SKILL.md")) {
    ABX_LET(const Strings names, ListDirectory(AT_FDCWD, real));
    for (const std::string& name : names) {
      if (!name.starts_with('.')) folders.push_back(real / name);
    }
  }
  std::vector<Skill> skills;
  for (const fs::path& each : folders) {
    const fs::path file = each / "SKILL.md";
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored) || !IsWithin(ResolveExisting(file), real)) continue;
    ABX_LET(const std::string text, ReadTextFile(file, kMaxSkillTextBytes));
    const std::string name = FrontMatter(text, "name");
    skills.push_back({name.empty() ? each.filename().native() : name,
                      FrontMatter(text, "description"), Cat(source), each, text});
  }
  return skills;
}

absl::StatusOr<Files> AddedSkillFiles(const State& state) {
  Files all;
  if (!Exists(LibraryOf(state))) return all;
  ABX_LET(const std::vector<Skill> skills, SkillsIn(LibraryOf(state), "added"));
  for (const Skill& skill : skills) {
    ABX_LET(Files files, FilesOf(skill.folder));
    for (auto& [name, contents] : files) all[skill.folder.filename() / name] = std::move(contents);
  }
  return all;
}

absl::StatusOr<std::vector<Skill>> ListSkills(const Project& project, const State& state) {
  ABX_TRY(project.status());
  std::vector<Skill> skills;
  for (const Json& capability : CapabilitiesOf(project.manifest))
    skills.push_back(SkillOf(capability));
  std::vector<std::pair<fs::path, const char*>> folders = {{LibraryOf(state), "added"}};
  for (const std::string& folder : project.manifest.tools.skill_folders)
    folders.emplace_back(ExpandHome(folder), "manifest");
  folders.emplace_back(project.root / ".agents/skills", "project");
  for (const auto& [folder, source] : folders) {
    if (!Exists(folder)) continue;
    ABX_LET(const std::vector<Skill> found, SkillsIn(folder, source));
    Extend(skills, found);
  }
  return skills;
}

absl::StatusOr<std::vector<Skill>> AddSkills(const Project& project, const State& state,
                                             const fs::path& source) {
  const fs::path promoted = project.root / ".agents/skills" / source;
  fs::path folder = Exists(source) || !Exists(promoted) ? source : promoted;
  if (folder.filename() == "SKILL.md") folder = "." / folder.parent_path();
  ABX_LET(std::vector<Skill> skills, SkillsIn(folder, "added"));
  if (skills.empty()) return NotFound("there is no SKILL.md in ", folder, " or in its folders");
  ABX_LET(Files total, AddedSkillFiles(state));
  std::vector<Files> admitted;
  for (const Skill& skill : skills) {
    absl::StatusOr<Files> files = Admit(skill);
    ABX_TRY(Explain(skill.folder.native(), files.status()));
    for (const auto& entry : *files) total[Cat(skill.name, '/', entry.first)];
    admitted.push_back(*std::move(files));
  }
  if (total.size() > kMaxAddedFiles)
    return TooLarge("added skills would be over the limit of 300 files; use tools.skill_folders");
  ABX_TRY(state.Create());
  ABX_TRY(MakePrivateDirectories(LibraryOf(state)));
  for (size_t i = 0; i < skills.size(); ++i) {
    skills[i].folder = LibraryOf(state) / skills[i].name;
    ABX_TRY(Install(skills[i].folder, admitted[i]));
  }
  return skills;
}

absl::Status RemoveSkill(const State& state, std::string_view name) {
  if (!CheckSkillName(name).ok() || !Exists(LibraryOf(state) / name))
    return NotFound("no skill '", name, "' has been added; `abx skill list` shows them");
  return RemoveTree(LibraryOf(state) / name);
}

}  // namespace agentbox

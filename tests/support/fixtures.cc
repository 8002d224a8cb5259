#include "support/fixtures.h"

#include <sys/stat.h>

#include <cstdlib>
#include <map>

#include "base/encoding.h"

namespace agentbox {
namespace {

void SetEnv(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name.c_str(), value->c_str(), 1);
  } else {
    unsetenv(name.c_str());
  }
}

fs::path VectorDirectory() {
  const std::string chosen = GetEnv("AGENTBOX_VECTORS");
  return chosen.empty() ? SourceDirectory() / "../shared/vectors" : fs::path(chosen);
}

}  // namespace

TempDir::TempDir() {
  std::string name = "/tmp/abx-test-XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  path_ = Ok(RealPath(name));
}

TempDir::~TempDir() { RemoveTree(path_).IgnoreError(); }

fs::path TempDir::Write(std::string_view name, std::string_view contents, mode_t mode) const {
  fs::path file = path_ / name;
  Ok(MakePrivateDirectories(file.parent_path()));
  Ok(WriteScratchFile(file, contents));
  REQUIRE(chmod(file.c_str(), mode) == 0);
  return file;
}

ScopedEnv::ScopedEnv(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)) {
  if (const char* present = std::getenv(name_.c_str())) before_ = present;
  SetEnv(name_, value);
}

ScopedEnv::~ScopedEnv() { SetEnv(name_, before_); }

fs::path SourceDirectory() {
  const std::string moved = GetEnv("AGENTBOX_SOURCE");
  return moved.empty() ? AGENTBOX_SOURCE : moved;
}

bool HaveVectors() {
  if (IsDirectory(VectorDirectory())) return true;
  REQUIRE(GetEnv("AGENTBOX_NO_SKIP").empty());
  WARN("SKIPPED: set AGENTBOX_VECTORS to the public test vectors");
  return false;
}

std::string VectorText(std::string_view name) {
  return Ok(ReadFile(VectorDirectory() / name, size_t{64} << 20));
}
Json VectorJson(std::string_view name) { return Ok(Json::Parse(VectorText(name))); }

Json::Array Cases(const Json& list) {
  REQUIRE_FALSE(list.items().empty());
  return list.items();
}

std::string FillRandom(std::string_view pattern, std::mt19937& random) {
  const std::string digit = "0123456789";
  const std::string small = "abcdefghijklmnopqrstuvwxyz";
  const std::string capital = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const std::string alnum = digit + small + capital;
  const std::map<std::string, std::string> alphabets = {{"digit", digit},
                                                        {"hex", digit + "abcdef"},
                                                        {"lower", digit + small},
                                                        {"upper", digit + capital},
                                                        {"alpha", small + capital},
                                                        {"alnum", alnum},
                                                        {"b32", capital + "234567"},
                                                        {"b64", alnum + "+/"},
                                                        {"url", alnum + "-_"}};
  std::string out;
  while (!pattern.empty()) {
    const std::string_view field =
        pattern[0] == '{' ? pattern.substr(1, pattern.find('}') - 1) : "";
    const std::vector<std::string_view> parts = Split(field, ':');
    const auto alphabet = alphabets.find(std::string(parts[0]));
    if (parts.size() != 2 || alphabet == alphabets.end()) {
      out += pattern[0];
      pattern.remove_prefix(1);
      continue;
    }
    const std::string& letters = alphabet->second;
    const uint64_t size = ParseUint(parts[1]).value_or(0);
    for (uint64_t i = 0; i < size; ++i) {
      // Punctuation stays off the ends, where it could as well belong to the text around.
      const bool at_end = (i == 0 || i + 1 == size) && letters.size() > alnum.size();
      out += letters[random() % (at_end ? alnum.size() : letters.size())];
    }
    pattern.remove_prefix(field.size() + 2);
  }
  return out;
}

std::string FakeToken() {
  std::mt19937 random(7);
  return FillRandom("ghp_{alnum:36}", random);
}

std::string Unhex(std::string_view hex) {
  const std::optional<std::string> bytes = FromHex(hex);
  REQUIRE(bytes.has_value());
  return bytes.value_or("");
}

}  // namespace agentbox

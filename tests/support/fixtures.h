#pragma once

#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/json.h"
#include "base/strings.h"
#include "support/catch.h"

namespace agentbox {

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }
  fs::path operator/(std::string_view name) const { return path_ / name; }
  // Makes any missing parents.
  fs::path Write(std::string_view name, std::string_view contents, mode_t mode = 0644) const;

 private:
  fs::path path_;
};

// Sets a variable, or with no value unsets it, until the end of the scope.
class ScopedEnv {
 public:
  ScopedEnv(std::string name, const std::optional<std::string>& value);
  ScopedEnv(const ScopedEnv&) = delete;
  ScopedEnv& operator=(const ScopedEnv&) = delete;
  ~ScopedEnv();

 private:
  std::string name_;
  std::optional<std::string> before_;
};

fs::path SourceDirectory();

// Whether the public test vectors are there. If not, the test is reported as skipped, or as failed
// when AGENTBOX_NO_SKIP is set.
bool HaveVectors();
std::string VectorText(std::string_view name);
Json VectorJson(std::string_view name);
// The items of a list, which must have some: a mistyped key would otherwise test nothing.
Json::Array Cases(const Json& list);

// Replaces each {ALPHABET:N} with N random characters, so that no fake token is in the source.
std::string FillRandom(std::string_view pattern, std::mt19937& random);
std::string FakeToken();

std::string Unhex(std::string_view hex);

}  // namespace agentbox

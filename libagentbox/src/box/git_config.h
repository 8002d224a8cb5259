#pragma once

// Git's settings files, read without running git.

#include "base/common.h"

namespace agentbox {

inline constexpr size_t kMaxGitConfigBytes = size_t{4} << 20;

struct GitSetting {
  // Such as "remote.*.url" or "core.bare".
  std::string Pattern() const;
  bool operator==(const GitSetting&) const = default;

  std::string section;  // In lower case, as is the key.
  std::optional<std::string> subsection;
  std::string key;
  std::string value;
};

struct GitConfig {
  static GitConfig Parse(std::string_view text);
  std::string ToString() const;

  std::vector<GitSetting> settings;
  bool whole = true;  // False if reading stopped at a mistake.
};

// Whether a setting is known to make git neither run a program nor read more settings.
bool IsInert(const GitSetting& setting);

// `text` without the passwords and tokens in its URLs.
std::string WithoutUrlCredentials(std::string_view text);
// A settings file without its credentials; `text` itself if it has none.
std::string WithoutGitCredentials(std::string_view text);

}  // namespace agentbox

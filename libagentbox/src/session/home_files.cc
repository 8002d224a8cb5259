#include "session/home_files.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/json.h"
#include "base/trees.h"

namespace agentbox {

constexpr size_t kMaxHomeFileBytes = size_t{16} << 20;

absl::Status RenewFiles(const fs::path& home, const HomeFiles& files) {
  for (const auto& [name, text] : files) {
    if (const auto file = OpenBeneath(home, name, O_WRONLY | O_TRUNC); file.ok())
      ABX_TRY(WriteAll(file->get(), text, name));
  }
  return absl::OkStatus();
}

absl::StatusOr<Strings> RenewUneditedFiles(const fs::path& home, const HomeFiles& files) {
  // Beside the HOME, where no box can change it.
  const fs::path ledger = Cat(home, ".written");
  const Json before = Json::ParseOrNull(ReadFile(ledger, kMaxHomeFileBytes).value_or(""));
  Json after = before;
  Strings behind;
  for (const auto& [name, text] : files) {
    const std::string wanted = Sha256Hex(text);
    if (before[name].str() == wanted) continue;
    if (const auto file = OpenBeneath(home, name, O_RDONLY); file.ok()) {
      const std::string found =
          Sha256Hex(ReadAll(file->get(), kMaxHomeFileBytes, name).value_or(""));
      if (found == before[name].str()) {
        ABX_TRY(RenewFiles(home, {{name, text}}));
      } else if (found != wanted) {
        behind.push_back(name);
      }
    }
    after.Set(name, wanted);
  }
  if (after != before) ABX_TRY(ReplaceFile(ledger, after.Canonical(), 0600));
  return behind;
}

}  // namespace agentbox

#include "agentbox/image.h"
#include "agentbox/version.h"
#include "base/json.h"
#include "image/images_impl.h"

namespace agentbox {

std::string_view FlakeText();

absl::Status Images::WriteFlake(const fs::path& directory, std::string_view source) const {
  ABX_TRY(impl_->project->status());
  ABX_LET(const ImagePlan plan, ImagePlan::Of(impl_->project->manifest));
  std::string reference = source.empty() ? "flake:libagentbox" : Cat(source);
  if (IsDirectory(reference)) reference = Cat("path:", ResolveExisting(reference));
  if (!IsWord(reference, ":/?&=@+%._~-"))
    return Invalid("the source must be a directory or a flake reference, without spaces or quotes");
  const fs::path file = directory / "flake.nix";
  const std::string_view mark = FlakeText().substr(0, FlakeText().find('.'));
  if ((Exists(file) || Exists(directory / "plan.json")) &&
      !ReadFile(file, size_t{1} << 20).value_or("").starts_with(mark))
    return absl::AlreadyExistsError(
        Cat(directory, " has a flake.nix or a plan.json of its own; name another directory"));
  std::error_code ignored;
  fs::create_directories(directory, ignored);
  ABX_TRY(ReplaceFile(file, ReplaceAll(FlakeText(), "{source}", reference), 0666));
  return ReplaceFile(
      directory / "plan.json",
      Json::Object({{"version", Version()}, {"packages", plan.nix}}).Canonical() + '\n', 0666);
}

}  // namespace agentbox

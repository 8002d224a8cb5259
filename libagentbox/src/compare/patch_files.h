#pragma once

#include "agentbox/redactor.h"
#include "base/json.h"

namespace agentbox {

// Turns git's patch, as it streams by, into the files that a page shows. Each has `path`, `from`,
// `change`, `mode`, `id`, `binary`, `added`, `removed`, its `hunks` as text, and in `cut` how many
// of their lines are left out. Every file is listed, however little room there is.
class PatchFiles {
 public:
  struct Options {
    size_t file_bytes = size_t{1} << 20;  // The room for one file's hunks, and for all.
    size_t total_bytes = size_t{24} << 20;
    std::optional<std::string> only = {};   // A path.
    std::optional<Redactor> redactor = {};  // A file that it changes is marked as `redacted`.
  };

  explicit PatchFiles(Options options) : options_(std::move(options)) {}

  void Feed(std::string_view piece);
  // A list of files for each patch. A line that names two trees, as WritePatches writes
  // it, starts another.
  std::vector<Json::Array> Finish() &&;

 private:
  struct File {
    std::string path = {};
    std::string from = {};
    std::string change = "modified";
    std::string mode = {};  // The new one, unless it is an ordinary file's and always was.
    std::string id = {};    // Those of its contents before and after.
    bool binary = false;
    bool in_hunks = false;
    uint64_t added = 0;
    uint64_t removed = 0;
    uint64_t cut = 0;
    std::string hunks = {};
  };

  void EndLine();
  void EndFile();
  void AddToHunks(File& file) const;
  // Room for that file, with some to spare for the redactor.
  size_t Room() const;

  Options options_;
  std::string line_;
  std::optional<File> file_;
  size_t spent_ = 0;
  std::vector<Json::Array> patches_;
};

}  // namespace agentbox

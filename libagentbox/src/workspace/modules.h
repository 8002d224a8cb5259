#pragma once

#include "workspace/settings.h"
#include "workspace/tree.h"

namespace agentbox {

// The user's repository, or one of its submodules.
struct Module {
  // `name`, which is relative to this module, from the root.
  std::string FromRoot(std::string_view name) const {
    return path.empty() ? Cat(name) : Cat(path, '/', name);
  }

  std::string path;   // Empty for the repository itself.
  size_t parent = 0;  // Which module holds it.
  Repository source;  // Its head is the commit that the base names.
  GitSettings settings;
  std::string tree;  // That commit's.
};

// One commit of a repository, with each submodule that the user's checkout has. They share an
// object store of ours, which reads the user's objects and writes only its own.
//
// A *flat* tree has the files of those submodules in place of their commits. Patches are made
// between flat trees, so an edit in a submodule is like any other.
class Modules {
 public:
  // `scratch` is a directory for the store, and is made if it is missing.
  static absl::StatusOr<Modules> Open(const Repository& source, const fs::path& scratch);

  // The repository first, and each submodule after the module that holds it.
  size_t size() const { return modules_.size(); }
  const Module& operator[](size_t index) const { return modules_[index]; }
  // The innermost module that has `name` beneath it.
  size_t Owner(std::string_view name) const;
  // The submodules that are not checked out.
  const Strings& absent() const { return absent_; }
  // The commit's flat tree.
  const std::string& base() const { return base_; }
  const fs::path& scratch() const { return scratch_; }

  // All of the user's settings on which the form of a module's files depends, as one text.
  std::string Rules(size_t index) const;

  // For reading and making objects.
  Git git(size_t index = 0) const;
  // With the module's rules, on other files than the user's.
  Git Own(size_t index, const fs::path& work_tree, const fs::path& index_file) const;
  // The user's own git in that checkout, but with our objects and no hook.
  Git Users(size_t index) const;

  // From a tree for each module to a flat one, and back. A module that is gone has the empty tree.
  absl::StatusOr<std::string> Flatten(const Strings& trees) const;
  absl::StatusOr<Strings> Split(const std::string& flat) const;
  // Another commit of the repository, with the submodules' commits that it names.
  absl::StatusOr<std::string> FlatTreeOf(const std::string& commit) const;
  // What a record names for `flat`: each submodule that is unchanged is its commit again.
  absl::StatusOr<std::string> Recorded(const std::string& flat) const;

  // Where a submodule lies in the module that holds it.
  std::string PlaceOf(size_t index) const;

 private:
  explicit Modules(fs::path scratch) : scratch_(std::move(scratch)) {}

  fs::path DirectoryOf(size_t index) const { return scratch_ / Cat("store-", index); }
  absl::Status Add(const Repository& source, std::string path, size_t parent);
  absl::Status Complete(size_t index) const;
  absl::StatusOr<std::vector<ObjectFacts>> Subtrees(const std::string& flat) const;

  fs::path scratch_;
  std::vector<Module> modules_;
  Strings absent_;
  std::string base_;
};

// The objects that these commits or trees hold and that `git` does not have.
absl::StatusOr<Strings> MissingObjects(const Git& git, const Strings& ids);

}  // namespace agentbox

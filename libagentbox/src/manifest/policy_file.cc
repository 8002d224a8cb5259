#include "manifest/policy_file.h"

#include "base/spelling.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

class PolicyReader {
 public:
  PolicyReader(std::string_view name, std::span<const Key> keys) : name_(name), keys_(keys) {}

  absl::StatusOr<std::vector<Setting>> Read(std::string_view text) {
    const TomlDocument document = ParseToml(DecodeText(text));
    if (!document.error.empty())
      return Fault(document.error_at, "not valid TOML: " + document.error);
    for (const TomlNode& child : document.root.children) ABX_TRY(Visit(child, "", ""));
    return std::move(settings_);
  }

 private:
  absl::Status Fault(Position at, std::string_view why) const {
    return Invalid(name_, ':', at.line, ':', at.column, ": ", why);
  }

  bool LeadsOn(const std::string& pattern) const {
    return std::ranges::any_of(keys_,
                               [&](const Key& key) { return key.path.starts_with(pattern); });
  }

  // `above` and `pattern` end in a dot, and are the path so far as written and as `keys_` have it.
  absl::Status Visit(const TomlNode& node, const std::string& above, std::string pattern) {
    const std::string written = above + node.key;
    pattern += LeadsOn(pattern + "*.") ? "*" : node.key;
    if (const auto key = std::ranges::find(keys_, pattern, &Key::path); key != keys_.end()) {
      absl::Status fault;
      std::optional<Json> value = ReadValue(*key, node, [&](Position at, std::string_view why) {
        fault.Update(Fault(at, Cat(written, ": ", why)));
      });
      if (value) settings_.push_back({written, *std::move(value), false, node.key_at.line});
      return fault;
    }
    if (!LeadsOn(pattern + '.')) return Unknown(node, written, pattern);
    if (node.type != TomlNode::Type::kTable)
      return Fault(node.key_at, Cat(written, ": expected a table, written [", written, ']'));
    for (const TomlNode& child : node.children) ABX_TRY(Visit(child, written + '.', pattern + '.'));
    return absl::OkStatus();
  }

  absl::Status Unknown(const TomlNode& node, const std::string& written,
                       const std::string& pattern) const {
    if (std::ranges::find(keys_, node.key, &Key::path) != keys_.end())
      return Fault(node.key_at, Cat(node.key, " belongs above the first [table]"));
    Strings known;
    for (const Key& key : keys_) known.emplace_back(key.path);
    return Fault(node.key_at,
                 Cat("unknown key ", written, "; did you mean ", Nearest(pattern, known), '?'));
  }

  std::string_view name_;
  std::span<const Key> keys_;
  std::vector<Setting> settings_;
};

}  // namespace

absl::StatusOr<std::vector<Setting>> ReadPolicyFile(std::string_view name, std::string_view text,
                                                    std::span<const Key> keys) {
  return PolicyReader(name, keys).Read(text);
}

}  // namespace agentbox

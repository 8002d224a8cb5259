#include <span>

#include "base/json.h"

namespace agentbox {
namespace {

using Pointer = Strings;

constexpr size_t kMaxOperations = 1000;
constexpr size_t kMaxCopiedBytes = size_t{64} << 20;

absl::Status Missing() { return absl::AbortedError("its path leads nowhere"); }

absl::StatusOr<Pointer> ParsePointer(const Json& text) {
  const std::vector<std::string_view> parts = Split(text.str(), '/');
  if (!text.is_string() || !parts[0].empty()) return Invalid("it needs a path that starts with /");
  Pointer pointer;
  for (const std::string_view part : std::span(parts).subspan(1))
    pointer.push_back(ReplaceAll(ReplaceAll(part, "~1", "/"), "~0", "~"));
  return pointer;
}

size_t IndexOf(const std::string& step) {
  return step.size() > 1 && step[0] == '0' ? SIZE_MAX : ParseUint(step).value_or(SIZE_MAX);
}

Json* Find(Json& root, std::span<const std::string> path) {
  Json* at = &root;
  for (size_t i = 0; i < path.size() && at != nullptr; ++i) {
    Json::Array* items = at->mutable_items();
    const size_t index = IndexOf(path[i]);
    at = items == nullptr ? at->Find(path[i]) : index < items->size() ? &(*items)[index] : nullptr;
  }
  return at;
}

size_t DepthOf(const Json& value) {
  size_t deepest = 0;
  for (const Json& item : value.items()) deepest = std::max(deepest, DepthOf(item));
  for (const auto& member : value.members()) deepest = std::max(deepest, DepthOf(member.second));
  return deepest + (value.is_array() || value.is_object() ? 1 : 0);
}

absl::Status Add(Json& root, const Pointer& path, Json value) {
  if (path.size() + DepthOf(value) > kMaxJsonDepth)
    return TooLarge("it nests deeper than the limit of 128");
  if (path.empty()) {
    root = std::move(value);
    return absl::OkStatus();
  }
  Json* parent = Find(root, std::span(path).first(path.size() - 1));
  if (parent != nullptr && parent->is_object()) {
    parent->Set(path.back(), std::move(value));
    return absl::OkStatus();
  }
  Json::Array* items = parent == nullptr ? nullptr : parent->mutable_items();
  if (items == nullptr) return Missing();
  const size_t index = path.back() == "-" ? items->size() : IndexOf(path.back());
  if (index > items->size()) return Missing();
  items->insert(items->begin() + static_cast<ptrdiff_t>(index), std::move(value));
  return absl::OkStatus();
}

absl::StatusOr<Json> Take(Json& root, const Pointer& path) {
  Json* found = Find(root, path);
  if (found == nullptr) return Missing();
  Json taken = std::exchange(*found, Json());
  if (path.empty()) return taken;
  Json& parent = *Find(root, std::span(path).first(path.size() - 1));
  if (Json::Array* items = parent.mutable_items()) {
    items->erase(items->begin() + (found - items->data()));
  } else {
    parent.Erase(path.back());
  }
  return taken;
}

absl::Status Apply(Json& root, Json operation, size_t& copied) {
  const std::string op = operation["op"].bytes();
  ABX_LET(const Pointer path, ParsePointer(operation["path"]));
  if (op == "remove") return Take(root, path).status();
  if (op == "move" || op == "copy") {
    ABX_LET(const Pointer from, ParsePointer(operation["from"]));
    const Json* source = Find(root, from);
    if (source == nullptr) return Missing();
    if (op == "copy") {
      copied += source->Canonical().size();
      return copied > kMaxCopiedBytes ? TooLarge("it copies more than the limit of 64 MiB")
                                      : Add(root, path, *source);
    }
    if (from.size() < path.size() && std::equal(from.begin(), from.end(), path.begin()))
      return Invalid("it moves a value into itself");
    ABX_LET(Json value, Take(root, from));
    return Add(root, path, std::move(value));
  }
  Json* value = operation.Find("value");
  if (value == nullptr || (op != "add" && op != "replace" && op != "test"))
    return Invalid("use add, replace or test with a value, or remove, move or copy");
  if (op == "test") {
    const Json* found = Find(root, path);
    return found != nullptr && *found == *value ? absl::OkStatus()
                                                : absl::AbortedError("the test does not hold");
  }
  if (op == "replace") ABX_TRY(Take(root, path).status());
  return Add(root, path, std::move(*value));
}

}  // namespace

absl::StatusOr<Json> ApplyJsonPatch(Json document, const Json& patch) {
  if (!patch.is_array()) return Invalid("a JSON Patch is an array of operations");
  if (patch.items().size() > kMaxOperations)
    return TooLarge("the patch is over the limit of 1,000 operations");
  size_t copied = 0;
  for (size_t i = 0; i < patch.items().size(); ++i) {
    ABX_TRY(Explain(Cat("operation ", i + 1, " of the patch"),
                    Apply(document, patch.items()[i], copied)));
  }
  return document;
}

}  // namespace agentbox

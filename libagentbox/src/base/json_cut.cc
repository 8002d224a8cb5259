// Removes parts of a JSON text without rewriting the rest, whose order and numbers may matter.

#include <set>

#include "base/json.h"

namespace agentbox {
namespace {

class JsonCutter {
 public:
  JsonCutter(std::string_view text, const std::vector<Strings>& paths)
      : text_(text), cuts_(paths.begin(), paths.end()) {}

  // Copies the value that comes next.
  void Copy(std::string& out) {
    const auto below = cuts_.upper_bound(path_);
    const char open = Peek();
    if ((open != '{' && open != '[') || below == cuts_.end() || below->size() <= path_.size() ||
        !std::equal(path_.begin(), path_.end(), below->begin())) {
      out += TakeValue();
      return;
    }
    out += text_[at_++];
    const char* separator = "";
    for (size_t index = 0; Peek() != '}' && Peek() != ']'; ++index) {
      const std::string_view key = open == '{' ? TakeValue() : "";
      path_.push_back(key.empty() ? Cat(index) : Cat(Json::ParseOrNull(key).str()));
      if (cuts_.contains(path_)) {
        TakeValue();
      } else {
        Append(out, std::exchange(separator, ","), key, key.empty() ? "" : ":");
        Copy(out);
      }
      path_.pop_back();
    }
    out += text_[at_++];
  }

 private:
  // The first character of the next value or closing bracket.
  char Peek() {
    at_ = text_.find_first_not_of(" \t\r\n,:", at_);
    return text_[at_];
  }

  std::string_view TakeValue() {
    Peek();
    const size_t start = at_;
    size_t depth = 0;
    do {
      const char c = Peek();
      ++at_;
      if (c == '"') {
        while (text_[at_] != '"') at_ += text_[at_] == '\\' ? 2U : 1U;
        ++at_;
      } else if (c == '{' || c == '[') {
        ++depth;
      } else if (c == '}' || c == ']') {
        --depth;
      } else {
        at_ = std::min(text_.find_first_of(" \t\r\n,]}", at_), text_.size());
      }
    } while (depth > 0);
    return text_.substr(start, at_ - start);
  }

  std::string_view text_;
  std::set<Strings> cuts_;
  Strings path_;
  size_t at_ = 0;
};

}  // namespace

std::string WithoutJsonParts(std::string_view text, const std::vector<Strings>& paths) {
  std::string out;
  JsonCutter(text, paths).Copy(out);
  return out;
}

}  // namespace agentbox

#include <charconv>

// RapidJSON 1.1's stack adds to a null pointer before it has any room, and never follows the sum.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include "base/json.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

// RapidJSON's stream concept over a ByteSource, with a budget for what the parser may hold.
class Input {
 public:
  using Ch = char;

  explicit Input(std::string_view text) : piece_(text) {}
  Input(const ByteSource& source, size_t budget) : source_(&source), budget_(budget) { Refill(); }

  char Peek() const { return at_ < piece_.size() ? piece_[at_] : '\0'; }
  [[gnu::always_inline]] char Take() {
    if (at_ >= piece_.size()) return '\0';
    const char c = piece_[at_++];
    if (at_ == piece_.size()) Refill();
    return c;
  }
  size_t Tell() const { return before_ + at_; }
  // RapidJSON names these, but calls them only when it parses in place.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*c*/) {}
  static size_t PutEnd(char* /*begin*/) { return 0; }

  // Takes the bytes read since `offset` off the budget.
  void Release(size_t offset) { released_ += Tell() - offset; }
  bool exhausted() const { return at_ >= piece_.size(); }
  const absl::Status& status() const { return status_; }

 private:
  // Out of line, since Take is inlined for every byte.
  [[gnu::noinline]] void Refill() {
    before_ += piece_.size();
    piece_ = {};
    at_ = 0;
    if (source_ == nullptr) return;
    if (before_ - released_ > budget_) {
      status_ = TooLarge("one part of it is larger than the limit of ", budget_ >> 20, " MiB");
      return;
    }
    const absl::StatusOr<std::string_view> next = (*source_)();
    status_ = next.status();
    if (next.ok()) piece_ = *next;
  }

  const ByteSource* source_ = nullptr;
  size_t budget_ = 0;
  std::string_view piece_;
  size_t at_ = 0;
  size_t before_ = 0;
  size_t released_ = 0;
  absl::Status status_;
};

using OnElement = std::function<bool(std::string_view, const Json&)>;

// RapidJSON's handler concept: builds the value and enforces I-JSON.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(Input& input, int max_depth, const OnElement* on_element)
      : input_(input), max_depth_(static_cast<size_t>(max_depth)), on_element_(on_element) {}

  bool Null() { return Add({}); }
  bool Bool(bool value) { return Add(value); }
  // RapidJSON's own conversion does not always round correctly.
  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    double value = 0;
    if (std::from_chars(text, text + size, value).ec != std::errc()) {
      return Fail("a number does not fit a double");
    }
    return Add(value);
  }
  bool String(const char* text, size_t size, bool /*copy*/) {
    return CheckText({text, size}) && Add(std::string(text, size));
  }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    open_.back().members.emplace_back(std::string(text, size), Json());
    return CheckText({text, size});
  }
  bool StartObject() { return Open(/*is_object=*/true); }
  bool StartArray() { return Open(/*is_object=*/false); }
  bool EndObject(size_t /*count*/) {
    std::optional<Json> object = Json::FromMembers(std::move(open_.back().members));
    open_.pop_back();
    return object ? Add(*std::move(object)) : Fail("an object repeats a key");
  }
  bool EndArray(size_t /*count*/) {
    Json array(std::move(open_.back().items));
    open_.pop_back();
    return Add(std::move(array));
  }

  template <unsigned kFlags = 0>
  absl::StatusOr<Json> Run() {
    rapidjson::Reader reader;
    reader.Parse<rapidjson::kParseNumbersAsStringsFlag | kFlags>(input_, *this);
    ABX_TRY(input_.status());
    if (reader.HasParseError() && error_.empty()) {
      error_ = Lower(rapidjson::GetParseError_En(reader.GetParseErrorCode()));
      error_.pop_back();  // Its full stop.
    }
    if (error_.empty() && !input_.exhausted()) error_ = "a NUL byte follows the value";
    if (!error_.empty()) return Invalid("not valid JSON at byte ", input_.Tell(), ": ", error_);
    return std::move(result_);
  }

 private:
  struct Container {
    bool is_object = false;
    Json::Members members;
    Json::Array items;
  };

  bool Fail(std::string reason) {
    error_ = std::move(reason);
    return false;
  }
  bool CheckText(std::string_view text) { return IsUtf8(text) || Fail("a string is not UTF-8"); }
  bool Open(bool is_object) {
    if (open_.size() == max_depth_) return Fail(Cat("nested deeper than ", max_depth_, " levels"));
    open_.emplace_back().is_object = is_object;
    if (open_.size() == 2) element_start_ = input_.Tell();
    return true;
  }
  bool Add(Json value) {
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (open_.back().is_object) {
      open_.back().members.back().second = std::move(value);
    } else if (!Divert(value)) {
      open_.back().items.push_back(std::move(value));
    }
    return true;
  }
  bool Divert(const Json& element) {
    if (on_element_ == nullptr || open_.size() != 2 || !open_[0].is_object) return false;
    if (!(*on_element_)(open_[0].members.back().first, element)) return false;
    input_.Release(std::exchange(element_start_, input_.Tell()));
    return true;
  }

  Input& input_;
  size_t max_depth_;
  const OnElement* on_element_;
  std::vector<Container> open_;
  size_t element_start_ = 0;
  Json result_;
  std::string error_;
};

}  // namespace

absl::StatusOr<Json> Json::Parse(std::string_view text, int max_depth) {
  Input input(text);
  return Builder(input, max_depth, nullptr).Run();
}

absl::StatusOr<Json> Json::ParseSettings(std::string_view text) {
  Input input(text);
  return Builder(input, kMaxJsonDepth, nullptr)
      .Run<rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag>();
}

absl::StatusOr<Json> ParseJsonStream(const ByteSource& source, size_t max_held_bytes, int max_depth,
                                     const OnElement& on_element) {
  Input input(source, max_held_bytes);
  return Builder(input, max_depth, &on_element).Run();
}

}  // namespace agentbox

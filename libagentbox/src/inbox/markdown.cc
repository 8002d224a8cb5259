#include "inbox/markdown.h"

#include <md4c.h>

#include "base/encoding.h"
#include "base/late_library.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr size_t kMaxDepth = 24;
constexpr size_t kMaxImages = 32;
constexpr size_t kMaxBytesOfAllImages = size_t{8} << 20;

struct Md4c : LateLibrary {
  Md4c() : LateLibrary("libmd4c.so.0") {}

  ABX_LATE_FUNCTION(md_parse);
};

std::string TextOf(const MD_ATTRIBUTE& attribute) {
  return attribute.text == nullptr ? "" : std::string(attribute.text, attribute.size);
}

std::string_view ImageType(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "png";
  if (bytes.starts_with("\xff\xd8\xff")) return "jpeg";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "gif";
  const bool riff = bytes.size() > 12 && bytes.starts_with("RIFF");
  return riff && bytes.substr(8, 4) == "WEBP" ? "webp" : "";
}

std::string Entity(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kKnown = {
      {{"&amp;", "&"},
       {"&lt;", "<"},
       {"&gt;", ">"},
       {"&quot;", "\""},
       {"&#39;", "'"},
       {"&nbsp;", " "}}};
  for (const auto& [name, meaning] : kKnown) {
    if (name == text) return Cat(meaning);
  }
  return Cat(text);
}

// Reads images within one card's limits.
class CardImages {
 public:
  explicit CardImages(const ImageReader& read) : read_(read) {}

  absl::StatusOr<std::string> Inline(const std::string& source) {
    if (Contains(source, ":") || source.starts_with("//"))
      return Refused("only a file in the workspace can be shown");
    if (++count_ > kMaxImages) return TooLarge("a card is limited to 32 images");
    ABX_LET(const std::string bytes,
            read_(PercentDecode(source.substr(0, source.find_first_of("?#")))));
    if (ImageType(bytes).empty()) return Invalid("it is not a PNG, JPEG, GIF or WebP image");
    bytes_ += bytes.size();
    if (bytes_ > kMaxBytesOfAllImages) return TooLarge("a card's images are limited to 8 MiB");
    return Cat("data:image/", ImageType(bytes), ";base64,", ToBase64(bytes));
  }

 private:
  const ImageReader& read_;
  size_t count_ = 0;
  size_t bytes_ = 0;
};

class Builder {
 public:
  explicit Builder(const ImageReader& read) : images_(read) {}

  int EnterBlock(MD_BLOCKTYPE type, const void* detail) {
    constexpr std::array kTags = {"div", "blockquote", "ul",    "ol",    "li",    "hr", "h3", "pre",
                                  "pre", "p",          "table", "thead", "tbody", "tr", "th", "td"};
    // A newer md4c may know more kinds.
    const size_t kind = type;
    Json node = Json::Object({{"tag", kind < kTags.size() ? kTags[kind] : "div"}});
    if (type == MD_BLOCK_H && static_cast<const MD_BLOCK_H_DETAIL*>(detail)->level > 1)
      node.Set("tag", "h4");
    if (type == MD_BLOCK_CODE)
      node.Set("language", Lower(TextOf(static_cast<const MD_BLOCK_CODE_DETAIL*>(detail)->lang)));
    return Enter(std::move(node));
  }

  int EnterSpan(MD_SPANTYPE type, const void* detail) {
    constexpr std::array kTags = {"em", "strong", "span", "img", "code", "del"};
    Json node = Json::Object({{"tag", type < kTags.size() ? kTags[type] : "span"}});
    if (type == MD_SPAN_A) {
      const std::string href = TextOf(static_cast<const MD_SPAN_A_DETAIL*>(detail)->href);
      if (href.starts_with("https://") || href.starts_with("http://"))
        node.Set("tag", "a").Set("href", href);
    }
    if (type == MD_SPAN_IMG) {
      const auto inlined =
          images_.Inline(TextOf(static_cast<const MD_SPAN_IMG_DETAIL*>(detail)->src));
      node.Set(inlined.ok() ? "src" : "why", inlined.value_or(Cat(inlined.status().message())));
    }
    return Enter(std::move(node));
  }

  int Leave() {
    if (flattened_ > 0) {
      --flattened_;
      return 0;
    }
    auto [node, children] = std::move(open_.back());
    open_.pop_back();
    open_.back().second.push_back(std::move(node.Set("children", std::move(children))));
    return 0;
  }

  int Text(MD_TEXTTYPE type, std::string_view text) {
    Json::Array& children = open_.back().second;
    if (type == MD_TEXT_BR) {
      children.push_back(Json::Object({{"tag", "br"}, {"children", Json::Array()}}));
    } else {
      children.emplace_back(type == MD_TEXT_ENTITY ? Entity(text) : Cat(text));
    }
    return 0;
  }

  Json tree() const { return open_[0].second; }

 private:
  int Enter(Json node) {
    if (open_.size() >= kMaxDepth) {
      ++flattened_;
    } else {
      open_.emplace_back(std::move(node), Json::Array());
    }
    return 0;
  }

  CardImages images_;
  std::vector<std::pair<Json, Json::Array>> open_{1};
  size_t flattened_ = 0;
};

Builder& Of(void* builder) { return *static_cast<Builder*>(builder); }

}  // namespace

Json ParseMarkdown(std::string_view text, const ImageReader& read) {
  if (text.empty()) return Json::Array();
  static const Md4c library;
  const MD_PARSER parser = {
      .flags = MD_FLAG_NOHTML | MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH,
      .enter_block = [](MD_BLOCKTYPE type, void* detail,
                        void* self) { return Of(self).EnterBlock(type, detail); },
      .leave_block = [](MD_BLOCKTYPE, void*, void* self) { return Of(self).Leave(); },
      .enter_span = [](MD_SPANTYPE type, void* detail,
                       void* self) { return Of(self).EnterSpan(type, detail); },
      .leave_span = [](MD_SPANTYPE, void*, void* self) { return Of(self).Leave(); },
      .text = [](MD_TEXTTYPE type, const char* piece, MD_SIZE size,
                 void* self) { return Of(self).Text(type, {piece, size}); }};
  Builder builder(read);
  if (library.complete() && IsUtf8(text) &&
      library.md_parse(text.data(), static_cast<MD_SIZE>(text.size()), &parser, &builder) == 0)
    return builder.tree();
  return Json::Array{Json::Object({{"tag", "pre"}, {"children", Json::Array{text}}})};
}

Json ImagesNamedIn(std::string_view html, const ImageReader& read) {
  constexpr std::array kEndings = {".png", ".jpg", ".jpeg", ".gif", ".webp"};
  CardImages images(read);
  Json found = Json::Object();
  for (const char quote : {'"', '\''}) {
    for (const std::string_view path : Fields(html, quote)) {
      const std::string ending = Lower(path.substr(std::min(path.rfind('.'), path.size()), 6));
      if (!Has(kEndings, ending) || !found[path].is_null()) continue;
      if (auto url = images.Inline(Cat(path)); url.ok()) found.Set(path, *std::move(url));
    }
  }
  return found;
}

}  // namespace agentbox

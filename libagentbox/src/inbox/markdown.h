#pragma once

#include "base/json.h"

namespace agentbox {

// Gives the bytes of the file that an image names.
using ImageReader = std::function<absl::StatusOr<std::string>(const std::string& path)>;

// Markdown as a tree that a page can build without reading markup. A node is a string, or has a
// `tag` and `children`; a link has `href`, a code block `language`, and an image either `src` as a
// data: URL or `why` it is not shown. HTML is text. Without md4c, so is everything.
Json ParseMarkdown(std::string_view text, const ImageReader& read);

// The images that a page's quoted paths name, as data: URLs by those paths.
Json ImagesNamedIn(std::string_view html, const ImageReader& read);

}  // namespace agentbox

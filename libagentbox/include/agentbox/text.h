#pragma once

// Conversions for text that crosses the library's boundary. All are safe on any thread.

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"

namespace agentbox {

// The RFC 8785 form of a JSON text. InvalidArgument for anything but I-JSON (duplicate keys, lone
// surrogates, numbers beyond a double) and for nesting deeper than 128.
AGENTBOX_EXPORT absl::StatusOr<std::string> CanonicalJson(std::string_view json);

// `bytes` as a JSON value: a string, or {"$bytes": base64} when they are not UTF-8.
AGENTBOX_EXPORT std::string QuoteJson(std::string_view bytes);
// A member of a JSON object: a string's text, or another value's JSON. Empty if it is null or
// missing.
AGENTBOX_EXPORT std::string JsonMember(std::string_view object, std::string_view name);

// Spells out whatever could steer a terminal: control characters other than newline and tab,
// bidirectional overrides, and bytes that are not UTF-8.
AGENTBOX_EXPORT std::string EscapeForTerminal(std::string_view bytes);

// `word` as one argument of a POSIX shell command, quoted only if it needs to be.
AGENTBOX_EXPORT std::string QuoteForShell(std::string_view word);

// The name that `word` is the start of, or is a few slips of the hand from. Empty if there is none.
AGENTBOX_EXPORT std::string LikelyMeant(std::string_view word,
                                        const std::vector<std::string>& names);

// Reads a text file as UTF-8, whether it was saved as that or as UTF-16, with or without a
// byte-order mark. OutOfRange if the file holds more than `max_bytes`.
AGENTBOX_EXPORT absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file,
                                                         size_t max_bytes);

// The same for any file, byte for byte.
AGENTBOX_EXPORT absl::StatusOr<std::string> ReadBinaryFile(const std::filesystem::path& file,
                                                           size_t max_bytes);

// Writes a file whole or not at all. A pipe or a device is written to.
AGENTBOX_EXPORT absl::Status WriteTextFile(const std::filesystem::path& file,
                                           std::string_view text);

// Parses a positive length of time such as "90s", "1h30m" or "7d". A bare number is seconds.
AGENTBOX_EXPORT absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

}  // namespace agentbox

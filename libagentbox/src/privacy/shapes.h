#pragma once

// Judging a name or a value by its look.

#include "base/common.h"

namespace agentbox {

enum class NameKind : uint8_t {
  kPlain,
  kHint,      // "search_key", "token": a secret only if the value looks random.
  kSecret,    // "api_key", "client_secret".
  kPassword,  // Any literal is a secret, however weak.
};

NameKind ClassifyName(std::string_view name);

// Whether a variable, field or header of this name is likely to hold a secret.
bool IsSecretName(std::string_view name);

// False for references, templates, placeholders and earlier redactions.
bool IsLiteral(std::string_view value);

// Whether `value` looks generated, as opposed to made of words.
bool LooksRandom(std::string_view value);

// Whether a string literal under such a name is to be hidden.
bool IsSecretValue(NameKind kind, std::string_view value);

}  // namespace agentbox

#pragma once

// What nearly every file of the library uses. A file gets it directly or through another internal
// header, and does not repeat these.

// IWYU pragma: begin_exports
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/status/statusor.h>

#include "base/error.h"
#include "base/strings.h"
// IWYU pragma: end_exports

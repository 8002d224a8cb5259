#pragma once

#include "base/common.h"

namespace agentbox {

inline constexpr std::string_view kCachePath = "/run/agentbox/cache";

// Where tools keep what they can fetch or build again, relative to HOME.
struct CachePlace {
  std::string_view path;
  bool downloads = true;  // As opposed to what was built from the project's files.

  // Its directory in a cache.
  std::string name() const { return ReplaceAll(path.substr(path[0] == '.' ? 1 : 0), "/", "-"); }
};

inline constexpr auto kCachePlaces = std::to_array<CachePlace>({
    {".npm/_cacache"},
    {".local/share/pnpm/store"},
    {".cache/pnpm"},
    {".cache/yarn"},
    {".yarn/berry/cache"},
    {".cache/node"},
    {".cache/node-gyp"},
    {".bun/install/cache"},
    {".cache/ms-playwright"},
    {".cache/pip"},
    {".cache/uv"},
    {".cache/pypoetry/cache"},
    {".cache/pypoetry/artifacts"},
    {".cargo/registry"},
    {".cargo/git"},
    {"go/pkg/mod/cache"},
    {".cache/go-build", false},
    {".m2/repository"},
    {".m2/wrapper"},
    {".gradle/caches/modules-2"},
    {".gradle/caches/build-cache-1", false},
    {".gradle/wrapper"},
    {".cache/ccache", false},
    {".cache/sccache", false},
});

}  // namespace agentbox

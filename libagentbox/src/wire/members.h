#pragma once

// The members of a plain struct, as a tuple, so that no list of them can fall behind.

#include <cstddef>
#include <tuple>

namespace agentbox {

struct AnyMember {
  template <typename T>
  operator T&&() const;  // NOLINT(google-explicit-constructor): it stands for a value of any type.
};

// A struct takes as many values as it has members.
template <typename T, typename... Values>
constexpr size_t CountMembers() {
  if constexpr (requires { T{Values()..., AnyMember()}; }) {
    return CountMembers<T, Values..., AnyMember>();
  } else {
    return sizeof...(Values);
  }
}

#define ABX_TIE(count, ...)            \
  if constexpr (kMembers == (count)) { \
    auto& [__VA_ARGS__] = value;       \
    return std::tie(__VA_ARGS__);      \
  }
#define ABX_10 a0, a1, a2, a3, a4, a5, a6, a7, a8, a9
#define ABX_20 ABX_10, b0, b1, b2, b3, b4, b5, b6, b7, b8, b9
#define ABX_30 ABX_20, c0, c1, c2, c3, c4, c5, c6, c7, c8, c9
#define ABX_40 ABX_30, d0, d1, d2, d3, d4, d5, d6, d7, d8, d9
// For each count from `base` + 1 to `base` + 10. The other arguments name the first `base` members.
#define ABX_TIE_TEN(base, ...)                                                       \
  ABX_TIE((base) + 1, m1 __VA_OPT__(, ) __VA_ARGS__)                                 \
  ABX_TIE((base) + 2, m1, m2 __VA_OPT__(, ) __VA_ARGS__)                             \
  ABX_TIE((base) + 3, m1, m2, m3 __VA_OPT__(, ) __VA_ARGS__)                         \
  ABX_TIE((base) + 4, m1, m2, m3, m4 __VA_OPT__(, ) __VA_ARGS__)                     \
  ABX_TIE((base) + 5, m1, m2, m3, m4, m5 __VA_OPT__(, ) __VA_ARGS__)                 \
  ABX_TIE((base) + 6, m1, m2, m3, m4, m5, m6 __VA_OPT__(, ) __VA_ARGS__)             \
  ABX_TIE((base) + 7, m1, m2, m3, m4, m5, m6, m7 __VA_OPT__(, ) __VA_ARGS__)         \
  ABX_TIE((base) + 8, m1, m2, m3, m4, m5, m6, m7, m8 __VA_OPT__(, ) __VA_ARGS__)     \
  ABX_TIE((base) + 9, m1, m2, m3, m4, m5, m6, m7, m8, m9 __VA_OPT__(, ) __VA_ARGS__) \
  ABX_TIE((base) + 10, m1, m2, m3, m4, m5, m6, m7, m8, m9, m10 __VA_OPT__(, ) __VA_ARGS__)

template <typename T>
auto MembersOf(T& value) {
  constexpr size_t kMembers = CountMembers<std::remove_const_t<T>>();
  static_assert(kMembers <= 50);
  ABX_TIE_TEN(0)
  ABX_TIE_TEN(10, ABX_10)
  ABX_TIE_TEN(20, ABX_20)
  ABX_TIE_TEN(30, ABX_30)
  ABX_TIE_TEN(40, ABX_40)
}

#undef ABX_TIE_TEN
#undef ABX_40
#undef ABX_30
#undef ABX_20
#undef ABX_10
#undef ABX_TIE

}  // namespace agentbox

// Compares our declarations with NVIDIA's, for the tests of this folder.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <type_traits>

#include "common/base/require_test.h"

namespace flyball {

template <class T>
constexpr bool kIsWhole = std::is_integral_v<T> || std::is_enum_v<T>;

/// Whether two types are passed alike: whole numbers of one size, or pointers, to numbers of one size if to
/// numbers.
template <class Ours, class Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using A = std::remove_pointer_t<Ours>;
    using B = std::remove_pointer_t<Theirs>;
    if constexpr (kIsWhole<A> || kIsWhole<B>) return passed_alike<A, B>();
    return std::is_pointer_v<A> == std::is_pointer_v<B>;
  } else if constexpr (kIsWhole<Ours> && kIsWhole<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs);
  }
  return false;
}

template <class R, class... Ours, class S, class... Theirs>
constexpr bool same_signature(R (* /*ours*/)(Ours...), S (* /*theirs*/)(Theirs...)) {
  return passed_alike<R, S>() && (passed_alike<Ours, Theirs>() && ...);
}

}  // namespace flyball

#define EXPECT_SAME_FIELD(Ours, ours, Theirs, theirs)        \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs)); \
  EXPECT_EQ(sizeof(Ours::ours), sizeof(Theirs::theirs))

#define EXPECT_SAME_VALUE(ours, theirs) \
  EXPECT_EQ(static_cast<long long>(ours), static_cast<long long>(theirs))

/// For a list of functions, such as FLYBALL_NVML_FUNCTIONS, where `Api` is their table.
#define EXPECT_SAME_SIGNATURE(member, symbol, parameters) \
  EXPECT_TRUE(same_signature(decltype(Api::member){}, static_cast<decltype(&symbol)>(nullptr))) << #symbol;

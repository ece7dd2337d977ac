// Float vectors as wide as this file's instruction flags allow, on the compiler's extensions.
// Like everything built with such flags, they stay in an anonymous namespace.
#pragma once

#include "kernel.hpp"

#define DEEPCNF_INLINE inline __attribute__((always_inline))
#define DEEPCNF_UNROLL _Pragma("GCC unroll 48")

namespace deepcnf {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

template <int N>
struct Lanes {
  typedef float Floats __attribute__((vector_size(4 * N)));
  typedef std::uint32_t Words __attribute__((vector_size(4 * N)));
};
using Vec = Lanes<kLanes>::Floats;
using Words = Lanes<kLanes>::Words;

constexpr float kLog2E = 1.44269504f;

template <class V = Vec>
DEEPCNF_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
DEEPCNF_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// Into the second-level cache. The address may lie past the end of the array.
DEEPCNF_INLINE void prefetch(const float* from, Index offset) {
  const auto address = reinterpret_cast<std::uintptr_t>(from) + offset * sizeof *from;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

DEEPCNF_INLINE void add_to(float* to, Vec value) { store(to, load(to) + value); }

DEEPCNF_INLINE void clear(float* to, Index count) { __builtin_memset(to, 0, count * sizeof *to); }

DEEPCNF_INLINE void copy(float* to, const float* from, Index count) {
  __builtin_memcpy(to, from, count * sizeof *to);
}

// Hands out consecutive parts of one buffer, each on a cache line.
template <int N>
struct Parts {
  Parts(Buffer& buffer, const Index (&sizes)[N]) {
    Index total = 0;
    for (Index size : sizes) total += stride_of(size);
    float* next = reserve<float>(buffer, total);
    for (int i = 0; i < N; next += stride_of(sizes[i++])) at[i] = next;
  }
  float* at[N];
};

// 2ˣ = 2ⁿ · 2ᶠ with n = round(x), to a relative error of 2·10⁻⁷. It is exactly 0 from x = −127
// down and saturates at 2¹²⁶. NaN stays NaN.
template <class V>
DEEPCNF_INLINE V exp2(V x) {
  using W = typename Lanes<sizeof(V) / 4>::Words;
  x = x < -127.0f ? -127.0f : x;
  x = x > 126.0f ? 126.0f : x;
  // Adding 1.5 · 2²³ rounds to a whole number, and leaves n + 127 in the low bits.
  constexpr float kShift = 12582912.0f + 127.0f;
  const V shifted = x + kShift;
  const V f = x - (shifted - kShift);
  const V tail = (0.00132186725f * f + 0.00967169794f) * f + 0.0555089295f;
  return (((tail * f + 0.24022238f) * f + 0.693146856f) * f + 1.0f) * (V)((W)shifted << 23);
}

}  // namespace
}  // namespace deepcnf

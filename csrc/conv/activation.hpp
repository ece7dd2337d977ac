// The end of a layer, a row at a time: bias, activation, dropout and the residual sum.
#pragma once

#include "../vector.hpp"

namespace deepcnf {
namespace {

struct Row {
  const float *sums, *bias;
  const float* skip;  // the layer's input if it is residual, else null
  float *out, *slope;
  Index span, batch_row;
};

struct Activated {
  Vec value, slope;
};

template <Activation kind>
DEEPCNF_INLINE Activated activate(Vec z) {
  const Vec one = Vec{} + 1.0f;
  if constexpr (kind == Activation::tanh) {
    const Vec h = one - 2.0f / (one + exp2(z * (2 * kLog2E)));
    return {h, one - h * h};
  } else if constexpr (kind == Activation::sigmoid) {
    const Vec h = one / (one + exp2(z * -kLog2E));
    return {h, h - h * h};
  } else if constexpr (kind == Activation::relu) {
    return {z < 0.0f ? Vec{} : z, z > 0.0f ? one : Vec{}};
  } else {
    return {z, one};
  }
}

constexpr std::uint32_t kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

template <Activation kind>
DEEPCNF_INLINE void finish_row(const Row row, const Dropout dropout) {
  for (Index c = 0; c < row.span; c += kLanes) {
    Activated h = activate<kind>(load(row.sums + c) + load(row.bias + c));
    if (row.slope) {
      if (dropout.threshold) {
        const Words channels = load<Words>(kLaneNumbers) + static_cast<std::uint32_t>(c);
        const Vec scale = Vec{} + static_cast<float>(dropout.scale);
        const Vec mask =
            dropout_hash(dropout, row.batch_row, channels) < dropout.threshold ? Vec{} : scale;
        h = {h.value * mask, h.slope * mask};
      }
      store(row.slope + c, h.slope);
    }
    store(row.out + c, row.skip ? h.value + load(row.skip + c) : h.value);
  }
}

DEEPCNF_INLINE void finish_row(Activation kind, const Row& row, const Dropout& dropout) {
  switch (kind) {
    case Activation::identity:
      return finish_row<Activation::identity>(row, dropout);
    case Activation::tanh:
      return finish_row<Activation::tanh>(row, dropout);
    case Activation::sigmoid:
      return finish_row<Activation::sigmoid>(row, dropout);
    case Activation::relu:
      return finish_row<Activation::relu>(row, dropout);
  }
}

}  // namespace
}  // namespace deepcnf

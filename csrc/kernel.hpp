// What a backend provides: one convolution layer in both directions, and a CRF's marginals.
//
// Files built with special instruction flags include this header. It therefore holds plain data
// and declarations only: an inline function could be linked in its widest form and run anywhere.
#pragma once

#include <cstddef>
#include <cstdint>

namespace deepcnf {

using Index = std::int64_t;

// Uninitialised memory on a cache-line boundary, kept from one use to the next.
class Buffer {
 public:
  Buffer() noexcept;
  Buffer(Buffer&& other) noexcept;
  ~Buffer();
  // Grows if need be, which drops the contents.
  void* reserve(Index bytes);
  void* data() const;
  Index capacity() const;
  void release();

 private:
  void* data_;
  Index capacity_;
};

enum class Activation { identity, tanh, sigmoid, relu };
enum class Direction { forward, backward };

// out[i] = h(bias + Σₙ weight[n] · in[i + (n − window / 2) · dilation]), plus in[i] if residual.
// Its parameters are weight[window][inputs][outputs], then bias[outputs].
struct Layer {
  Index inputs, outputs, window, dilation;
  Activation activation;
  bool residual;
};

// Chains that go through the layers together. Chain c is rows offsets[c] to offsets[c + 1] of
// each activation matrix, and starts at row origins[c] of the batch.
struct Slab {
  const Index* offsets;
  const Index* origins;
  Index chains;
};

// A unit is dropped when its hash is below `threshold`; the others are multiplied by `scale`.
struct Dropout {
  std::uint32_t key, threshold;
  double scale;
};
constexpr Dropout kNoDropout{0, 0, 1};

template <class Real>
struct Forward {
  const Real* in;
  Real* out;
  Dropout dropout;
};

// Each activation's slope follows from its value, so the forward pass keeps nothing else.
template <class Real>
struct Backward {
  const Real *in, *out;
  Dropout dropout;
  const Real* out_delta;  // ∂loss/∂out
  Real* in_delta;         // receives ∂loss/∂in, unless null
  Real* gradient;         // ∂loss/∂parameters is added to it
};

// One chain under one CRF. A score of −∞ forbids its state. All matrices are dense.
template <class Real>
struct Lattice {
  Index length, states;
  const Real* transitions;  // [from][to]
  Real* scores;             // [length][states]; replaced by the marginals
  Real* pairs;              // receives the expected count of each transition, unless null
};

template <class Real>
struct Kernel {
  // Puts a layer's parameters into the form that `forward` or `backward` reads.
  void (*pack)(const Layer&, const Real* parameters, Direction, Buffer& packed, Buffer& scratch);
  void (*forward)(const Layer&, const Buffer& packed, const Slab&, const Forward<Real>&,
                  Buffer& scratch);
  void (*backward)(const Layer&, const Buffer& packed, const Slab&, const Backward<Real>&,
                   Buffer& scratch);
  // Returns log Z.
  double (*marginals)(const Lattice<Real>&, Buffer& scratch);
};

namespace {

constexpr Index ceil_div(Index n, Index divisor) { return (n + divisor - 1) / divisor; }
constexpr Index round_up(Index n, Index multiple) { return ceil_div(n, multiple) * multiple; }
constexpr Index least(Index a, Index b) { return a < b ? a : b; }
constexpr Index most(Index a, Index b) { return a < b ? b : a; }

// The distance between rows of an activation matrix. Whoever fills one from outside a kernel
// zeroes the padding.
constexpr Index stride_of(Index channels) { return round_up(channels, 16); }

template <class T>
T* reserve(Buffer& buffer, Index count) {
  return static_cast<T*>(buffer.reserve(count * Index{sizeof(T)}));
}

// A hash of one 32-bit word, or of a vector of them.
template <class Word>
inline Word scramble(Word x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

// Dropout masks are a function of position alone, so that every backend draws the same one.
template <class Word>
inline Word dropout_hash(const Dropout& dropout, Index batch_row, Word channel) {
  return scramble(channel + scramble(dropout.key + static_cast<std::uint32_t>(batch_row)));
}

}  // namespace
}  // namespace deepcnf

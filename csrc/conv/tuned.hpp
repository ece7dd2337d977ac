// The tuned convolution: overlap-save in the frequency domain, for any vector width and product.
//
// With X, W and Y the spectra of a block of input tiles, of the weights and of the output tiles,
// each bin is a small matrix product over channels:
//   Y = X · conj W        ∂X = ∂Y · Wᵀ        ∂W = Xᵀ · conj ∂Y
// At window 11 that is 47 real products for 22 outputs, where a direct sum takes 242. Window 1
// goes the same way with tiles of one point. Transforms and sums are float32.
#pragma once

#include "../crf/scaled.hpp"
#include "activation.hpp"
#include "spectra.hpp"
#include "tiling.hpp"

namespace deepcnf {
namespace {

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

template <class Arithmetic>
class Convolution {
 public:
  explicit Convolution(const Layer& layer)
      : layer_(layer),
        tiling_(layer),
        products_(tiling_.transform),
        points_(tiling_.transform.size),
        in_span_(round_up(layer.inputs, Arithmetic::kColumnMultiple)),
        out_span_(round_up(layer.outputs, Arithmetic::kColumnMultiple)),
        all_span_(tiling_.segments * in_span_),
        all_inputs_(all_span_ - in_span_ + layer.inputs),
        widest_(most(all_span_, out_span_)) {
    Arithmetic::begin();
  }
  ~Convolution() { Arithmetic::end(); }

  // The packed form is the padded bias, then conj W / n as a right operand, bin by bin.
  void pack(const float* parameters, Buffer& packed, Buffer& scratch) const {
    const Parts<2> to(packed, {out_span_, packed_weights_size(all_inputs_, out_span_)});
    clear(to.at[0], out_span_);
    copy(to.at[0], parameters + weight_count(), layer_.outputs);
    const Parts<3> parts(scratch, {widest_, taps_size(), weight_spectra_size()});
    clear(parts.at[0], widest_);
    const Spectra w = weight_spectra(parameters, false, parts.at[0], parts.at[1], parts.at[2]);
    for (Index bin = 0; bin < transform().bins(); ++bin) {
      products_.pack_right(w, bin, all_inputs_, out_span_, true, to.at[1] + packed_offset(bin));
    }
  }

  void forward(const float* packed, const Slab& slab, const Forward<float>& pass,
               Buffer& scratch) const {
    const float *bias = packed, *weights = packed + stride_of(out_span_);
    const Index capacity = points_ == 1 ? 96 : kForwardTiles, plane = plane_size(capacity, widest_);
    const Parts<4> parts(scratch, {widest_, points_ * widest_, points_ * plane,
                                   3 * Products::packed_size(all_inputs_, capacity)});
    float *zeros = parts.at[0], *sums = parts.at[1], *left = parts.at[3];
    const Spectra x{parts.at[2], widest_, plane};
    clear(zeros, widest_);
    const Index stride = stride_of(layer_.outputs);
    for_each_block(slab, capacity, [&](const Tile* tiles, Index count) {
      analyse_inputs(slab, tiles, count, pass.in, zeros, x);
      for (Index bin = 0; bin < transform().bins(); ++bin) {
        products_.multiply(x, bin, count, all_inputs_, weights + packed_offset(bin), out_span_, x,
                           left);
      }
      for (Index t = 0; t < count; ++t) {
        Index rows[kLongestTile];
        tiling_.outputs(slab, tiles[t], rows);
        transform().synthesise(x.at(0, t), x.plane, out_span_, sums);
        const Index shift = slab.origins[tiles[t].chain] - slab.offsets[tiles[t].chain];
        for (Index j = 0; j < tiling_.step; ++j) {
          if (rows[j] == kNoRow) continue;
          const Index at = rows[j] * stride;
          finish_row(layer_.activation,
                     {sums + j * out_span_, bias, layer_.residual ? pass.in + at : nullptr,
                      pass.out + at, pass.slope ? pass.slope + at : nullptr, out_span_,
                      rows[j] + shift},
                     pass.dropout);
        }
      }
    });
  }

  void backward(const Slab& slab, const Backward<float>& pass, Buffer& scratch) const {
    const Index x_plane = plane_size(kMostTiles, all_span_);
    const Index y_plane = plane_size(kMostTiles, out_span_);
    const Index left_size = stride_of(kMostTiles) * stride_of(widest_);
    const Index right_size = most(Products::packed_size(kMostTiles, out_span_),
                                  Products::packed_size(layer_.outputs, all_span_));
    const Parts<9> parts(scratch, {widest_, points_ * widest_, points_ * x_plane, points_ * y_plane,
                                   3 * left_size, 3 * right_size, taps_size(),
                                   weight_spectra_size(), weight_spectra_size()});
    float *zeros = parts.at[0], *sums = parts.at[1], *left = parts.at[4], *right = parts.at[5];
    const Spectra x{parts.at[2], all_span_, x_plane}, dy{parts.at[3], out_span_, y_plane};
    const Spectra dw{parts.at[7], out_span_, plane_size(all_span_, out_span_)};
    clear(zeros, widest_);

    const Index slab_rows = slab.offsets[slab.chains];
    through_activation(slab_rows, pass, sums);
    Spectra w{};
    if (pass.propagate) {
      w = weight_spectra(pass.parameters, true, zeros, parts.at[6], parts.at[8]);
      if (!layer_.residual) clear(pass.delta, slab_rows * stride_of(layer_.inputs));
    }
    for_each_block(slab, kMostTiles, [&](const Tile* tiles, Index count) {
      analyse_inputs(slab, tiles, count, pass.in, zeros, x);
      for (Index t = 0; t < count; ++t) {
        Index rows[kLongestTile];
        tiling_.outputs(slab, tiles[t], rows);
        analyse_rows(rows, pass.slope, layer_.outputs, zeros, dy.at(0, t), dy.plane);
      }
      for (Index bin = 0; bin < transform().bins(); ++bin) {
        products_.pack_right(dy, bin, count, out_span_, true, right);
        products_.multiply_transposed(x, bin, count, all_span_, right, out_span_, dw, left);
        if (!pass.propagate) continue;
        products_.pack_right(w, bin, layer_.outputs, all_span_, false, right);
        products_.multiply(dy, bin, count, layer_.outputs, right, all_span_, x, left);
      }
      add_weight_gradient(dw, pass.gradient, sums);
      if (pass.propagate) overlap_add(slab, tiles, count, x, pass.delta, sums);
    });
  }

 private:
  using Products = SpectralProducts<Arithmetic>;

  // Enough tiles to pay for streaming the weights, few enough that their spectra stay in cache.
  static constexpr Index kForwardTiles = 48;

  const Transform& transform() const { return tiling_.transform; }
  Index weight_count() const { return layer_.window * layer_.inputs * layer_.outputs; }
  Index taps_size() const { return tiling_.taps * all_span_ * out_span_; }
  Index weight_spectra_size() const {
    return points_ * most(plane_size(all_span_, out_span_), plane_size(out_span_, all_span_));
  }
  Index packed_weights_size(Index rows, Index columns) const {
    return transform().products() * Products::right_size(rows, columns);
  }
  Index packed_offset(Index bin) const {
    return transform().products_before(bin) * Products::right_size(all_inputs_, out_span_);
  }

  template <class Visit>
  void for_each_block(const Slab& slab, Index capacity, Visit visit) const {
    tiling_.for_each_block(slab, capacity, Arithmetic::kRowMultiple, visit);
  }

  // W / n, or its transpose. `taps` holds the padded weights on their way.
  Spectra weight_spectra(const float* weights, bool transposed, const float* zeros, float* taps,
                         float* to) const {
    const Index inputs = layer_.inputs, outputs = layer_.outputs, area = all_span_ * out_span_;
    const float scale = 1.0f / points_;
    clear(taps, taps_size());
    for (Index n = 0; n < layer_.window; ++n) {
      const float* from = weights + n * inputs * outputs;
      float* tap = taps + n % tiling_.taps * area;
      const Index first = n / tiling_.taps * in_span_;
      if (transposed) {
        for (Index band = 0; band < inputs; band += 16) {
          for (Index o = 0; o < outputs; ++o) {
            for (Index i = band; i < least(band + 16, inputs); ++i) {
              tap[o * all_span_ + first + i] = scale * from[i * outputs + o];
            }
          }
        }
      } else {
        for (Index i = 0; i < inputs; ++i) {
          float* row = tap + (first + i) * out_span_;
          for (Index o = 0; o < outputs; ++o) row[o] = scale * from[i * outputs + o];
        }
      }
    }
    const Index rows = transposed ? outputs : all_inputs_;
    const Index span = transposed ? all_span_ : out_span_;
    const Spectra w{to, span, plane_size(rows, span)};
    for (Index row = 0; row < rows; ++row) {
      const float* points[kLongestTile];
      for (Index n = 0; n < points_; ++n) {
        points[n] = n < tiling_.taps ? taps + n * area + row * span : zeros;
      }
      transform().analyse(points, span, w.at(0, row), w.plane);
    }
    return w;
  }

  void analyse_rows(const Index* rows, const float* matrix, Index channels, const float* zeros,
                    float* to, Index plane) const {
    const float* points[kLongestTile];
    for (Index j = 0; j < points_; ++j) {
      points[j] = rows[j] == kNoRow ? zeros : matrix + rows[j] * stride_of(channels);
    }
    transform().analyse(points, round_up(channels, Arithmetic::kColumnMultiple), to, plane);
  }

  void analyse_inputs(const Slab& slab, const Tile* tiles, Index count, const float* in,
                      const float* zeros, const Spectra& x) const {
    for (Index t = 0; t < count; ++t) {
      for (Index segment = 0; segment < tiling_.segments; ++segment) {
        Index rows[kLongestTile];
        tiling_.inputs(slab, tiles[t], segment, rows);
        analyse_rows(rows, in, layer_.inputs, zeros, x.at(0, t) + segment * in_span_, x.plane);
      }
    }
  }

  // Turns `slope` into ∂loss/∂(bias + Σ), whose column sums are the bias gradient.
  void through_activation(Index rows, const Backward<float>& pass, float* sums) const {
    const Index stride = stride_of(layer_.outputs), span = out_span_;
    float* slope = pass.slope;
    const float* delta = pass.delta;
    clear(sums, span);
    for (Index row = 0; row < rows; ++row, slope += stride, delta += stride) {
      for (Index c = 0; c < span; c += kLanes) {
        const Vec value = load(slope + c) * load(delta + c);
        store(slope + c, value);
        add_to(sums + c, value);
      }
    }
    for (Index o = 0; o < layer_.outputs; ++o) pass.gradient[weight_count() + o] += sums[o];
  }

  void add_weight_gradient(const Spectra& dw, float* gradient, float* sums) const {
    const Index inputs = layer_.inputs, outputs = layer_.outputs;
    const float scale = 1.0f / points_;
    for (Index segment = 0; segment < tiling_.segments; ++segment) {
      const Index first = segment * tiling_.taps, taps = least(tiling_.taps, layer_.window - first);
      for (Index i = 0; i < inputs; ++i) {
        transform().synthesise(dw.at(0, segment * in_span_ + i), dw.plane, out_span_, sums);
        for (Index n = 0; n < taps; ++n) {
          float* to = gradient + ((first + n) * inputs + i) * outputs;
          const float* from = sums + n * out_span_;
          for (Index o = 0; o < outputs; ++o) to[o] += scale * from[o];
        }
      }
    }
  }

  void overlap_add(const Slab& slab, const Tile* tiles, Index count, const Spectra& dx,
                   float* delta, float* sums) const {
    const Index span = in_span_, stride = stride_of(layer_.inputs);
    for (Index t = 0; t < count; ++t) {
      for (Index segment = 0; segment < tiling_.segments; ++segment) {
        Index rows[kLongestTile];
        tiling_.inputs(slab, tiles[t], segment, rows);
        transform().synthesise(dx.at(0, t) + segment * span, dx.plane, span, sums);
        for (Index j = 0; j < points_; ++j) {
          if (rows[j] == kNoRow) continue;
          float* to = delta + rows[j] * stride;
          for (Index c = 0; c < span; c += kLanes) add_to(to + c, load(sums + j * span + c));
        }
      }
    }
  }

  const Layer layer_;
  const Tiling tiling_;
  const Products products_;
  const Index points_;
  // Channels rounded up to whole vectors. `all_` counts the inputs of every segment.
  const Index in_span_, out_span_, all_span_, all_inputs_, widest_;
};

template <class Arithmetic>
constexpr Kernel<float> kTuned{
    [](const Layer& layer, const float* parameters, Buffer& packed, Buffer& scratch) {
      Convolution<Arithmetic>(layer).pack(parameters, packed, scratch);
    },
    [](const Layer& layer, const Buffer& packed, const Slab& slab, const Forward<float>& pass,
       Buffer& scratch) {
      Convolution<Arithmetic>(layer).forward(static_cast<const float*>(packed.data()), slab, pass,
                                             scratch);
    },
    [](const Layer& layer, const Slab& slab, const Backward<float>& pass, Buffer& scratch) {
      Convolution<Arithmetic>(layer).backward(slab, pass, scratch);
    },
    scaled_marginals};

}  // namespace
}  // namespace deepcnf

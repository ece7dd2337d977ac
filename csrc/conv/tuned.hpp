// The tuned convolution: overlap-save in the frequency domain, for any vector width and product.
//
// With X, W and Y the spectra of a block of input tiles, of the weights and of the output tiles,
// each bin is a small matrix product over channels:
//   Y = X · conj W        ∂X = ∂Y · Wᵀ        ∂W = Xᵀ · conj ∂Y
// At window 11 that is 71 real products for 38 outputs, where a direct sum takes 418. Window 1
// goes back the same way with tiles of one point. Transforms and sums are float32.
#pragma once

#include "../crf/scaled.hpp"
#include "activation.hpp"
#include "direct.hpp"
#include "spectra.hpp"
#include "tiling.hpp"

namespace deepcnf {
namespace {

template <class Arithmetic>
class Convolution {
 public:
  explicit Convolution(const Layer& layer)
      : layer_(layer),
        direct_(layer),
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

  // The packed form is the padded bias, then a right operand for each bin: conj W / n on the way
  // forward, and Wᵀ / n on the way back. The direct sum's taps come last.
  void pack(const float* parameters, Direction direction, Buffer& packed, Buffer& scratch) const {
    const bool back = direction == Direction::backward;
    const Index rows = back ? layer_.outputs : all_inputs_, columns = back ? all_span_ : out_span_;
    const Index size = Products::right_size(rows, columns);
    const Parts<3> to(packed, {out_span_, back ? transform().products() * size : spectra_size(),
                               back ? 0 : direct_.packed_size()});
    clear(to.at[0], out_span_);
    copy(to.at[0], parameters + weight_count(), layer_.outputs);
    if (!back) direct_.pack(parameters, to.at[2], scratch);
    if (!back && points_ == 1) return;
    const Parts<3> parts(scratch, {widest_, taps_size(), Spectra::size(rows, points_, columns)});
    clear(parts.at[0], widest_);
    const Spectra w(parts.at[2], points_, columns);
    analyse_weights(parameters, back, parts.at[0], parts.at[1], w);
    for (Index bin = 0; bin < transform().bins(); ++bin) {
      float* right = to.at[1] + transform().products_before(bin) * size;
      products_.pack_right(w, bin, rows, columns, !back, right);
    }
  }

  void forward(const float* packed, const Slab& slab, const Forward<float>& pass,
               Buffer& scratch) const {
    direct_.forward(packed, packed + stride_of(out_span_) + stride_of(spectra_size()), slab, pass,
                    scratch);
    if (points_ == 1) return;
    const Parts<4> parts(
        scratch, {widest_, points_ * widest_, Spectra::size(kForwardTiles, points_, widest_),
                  3 * Products::packed_size(all_inputs_, kForwardTiles)});
    float *zeros = parts.at[0], *sums = parts.at[1], *left = parts.at[3];
    const Spectra x(parts.at[2], points_, widest_);
    clear(zeros, widest_);
    for_each_block(slab, kShortChain, kForwardTiles, [&](const Tile* tiles, Index count) {
      for (Index t = 0; t < count; ++t) analyse_input(slab, tiles[t], pass.in, zeros, x, t);
      for (Index bin = 0; bin < transform().bins(); ++bin) {
        const float* weights = packed_bin(packed, bin, all_inputs_, out_span_);
        products_.multiply(x, bin, count, all_inputs_, weights, out_span_, x, left);
      }
      with_unit(layer_.activation, out_span_, pass.dropout, [&](const auto unit) {
        for (Index t = 0; t < count; ++t) {
          transform().synthesise(x.at(0, t), x.plane, out_span_, sums);
          for_each_output(slab, tiles[t], [&](Index j, Index at, Index batch_row) {
            const float* skip = layer_.residual ? pass.in + at : nullptr;
            unit.forward(batch_row, sums + j * out_span_, packed, skip, pass.out + at);
          });
        }
      });
    });
  }

  void backward(const float* packed, const Slab& slab, const Backward<float>& pass,
                Buffer& scratch) const {
    const Parts<8> parts(scratch, {widest_, points_ * widest_, out_span_,
                                   3 * stride_of(kMostTiles) * stride_of(widest_),
                                   3 * Products::packed_size(kMostTiles, out_span_),
                                   Spectra::size(all_span_, points_, out_span_),
                                   Spectra::size(kMostTiles, points_, all_span_),
                                   Spectra::size(kMostTiles, points_, out_span_)});
    float *zeros = parts.at[0], *sums = parts.at[1], *bias_gradient = parts.at[2];
    float *left = parts.at[3], *right = parts.at[4];
    const Spectra dw(parts.at[5], points_, out_span_);
    const Spectra x(parts.at[6], points_, all_span_), dy(parts.at[7], points_, out_span_);
    clear(zeros, widest_);
    clear(bias_gradient, out_span_);
    if (pass.in_delta) {
      const Index size = slab.offsets[slab.chains] * stride_of(layer_.inputs);
      layer_.residual ? copy(pass.in_delta, pass.out_delta, size) : clear(pass.in_delta, size);
    }
    for_each_block(slab, 0, kMostTiles, [&](const Tile* tiles, Index count) {
      with_unit(layer_.activation, out_span_, pass.dropout, [&](const auto unit) {
        for (Index t = 0; t < count; ++t) {
          analyse_input(slab, tiles[t], pass.in, zeros, x, t);
          const float* points[kLongestTile];
          for (Index j = 0; j < points_; ++j) points[j] = zeros;
          for_each_output(slab, tiles[t], [&](Index j, Index at, Index batch_row) {
            const float* skip = layer_.residual ? pass.in + at : nullptr;
            float* dz = sums + j * out_span_;
            for (Index c = 0, next = at + next_tile(layer_.outputs); c < out_span_; c += 16) {
              prefetch(pass.out, next + c);
              prefetch(pass.out_delta, next + c);
            }
            unit.backward(batch_row, skip, pass.out + at, pass.out_delta + at, dz, bias_gradient);
            points[j] = dz;
          });
          transform().analyse(points, out_span_, 0, dy.at(0, t), dy.plane);
        }
      });
      for (Index bin = 0; bin < transform().bins(); ++bin) {
        products_.pack_right(dy, bin, count, out_span_, true, right);
        products_.multiply_transposed(x, bin, count, all_inputs_, right, out_span_, dw, left);
        if (!pass.in_delta) continue;
        const float* weights = packed_bin(packed, bin, layer_.outputs, all_span_);
        products_.multiply(dy, bin, count, layer_.outputs, weights, all_span_, x, left);
      }
      add_weight_gradient(dw, pass.gradient, sums);
      if (pass.in_delta) overlap_add(slab, tiles, count, x, pass.in_delta, sums);
    });
    for (Index o = 0; o < layer_.outputs; ++o)
      pass.gradient[weight_count() + o] += bias_gradient[o];
  }

 private:
  using Products = SpectralProducts<Arithmetic>;

  // Enough tiles to pay for streaming the weights, few enough that their spectra stay in cache.
  static constexpr Index kForwardTiles = 32;

  const Transform& transform() const { return tiling_.transform; }
  Index weight_count() const { return layer_.window * layer_.inputs * layer_.outputs; }
  Index taps_size() const { return tiling_.taps * all_span_ * out_span_; }
  // From a row of an activation matrix to the same point of the next tile, as a rule.
  Index next_tile(Index channels) const {
    return tiling_.step * layer_.dilation * stride_of(channels);
  }
  Index spectra_size() const {
    return points_ == 1 ? 0 : transform().products() * Products::right_size(all_inputs_, out_span_);
  }
  const float* packed_bin(const float* packed, Index bin, Index rows, Index columns) const {
    return packed + stride_of(out_span_) +
           transform().products_before(bin) * Products::right_size(rows, columns);
  }

  // Calls visit(point, where its row starts in an output matrix, its row of the batch).
  template <class Visit>
  DEEPCNF_INLINE void for_each_output(const Slab& slab, Tile tile, Visit visit) const {
    Index rows[kLongestTile];
    tiling_.outputs(slab, tile, rows);
    const Index shift = slab.origins[tile.chain] - slab.offsets[tile.chain];
    for (Index j = 0; j < tiling_.step; ++j) {
      if (rows[j] != kNoRow) visit(j, rows[j] * stride_of(layer_.outputs), rows[j] + shift);
    }
  }

  template <class Visit>
  void for_each_block(const Slab& slab, Index floor, Index capacity, Visit visit) const {
    tiling_.for_each_block(slab, floor, capacity, Arithmetic::kRowMultiple, visit);
  }

  // W / n, or its transpose. `taps` holds the padded weights on their way.
  void analyse_weights(const float* weights, bool transposed, const float* zeros, float* taps,
                       const Spectra& w) const {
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
    for (Index row = 0; row < rows; ++row) {
      const float* points[kLongestTile];
      for (Index n = 0; n < points_; ++n) {
        points[n] = n < tiling_.taps ? taps + n * area + row * span : zeros;
      }
      transform().analyse(points, span, 0, w.at(0, row), w.plane);
    }
  }

  void analyse_input(const Slab& slab, Tile tile, const float* in, const float* zeros,
                     const Spectra& x, Index row) const {
    for (Index segment = 0; segment < tiling_.segments; ++segment) {
      Index rows[kLongestTile];
      const float* points[kLongestTile];
      tiling_.inputs(slab, tile, segment, rows);
      for (Index j = 0; j < points_; ++j) {
        points[j] = rows[j] == kNoRow ? zeros : in + rows[j] * stride_of(layer_.inputs);
      }
      transform().analyse(points, in_span_, next_tile(layer_.inputs),
                          x.at(0, row) + segment * in_span_, x.plane);
    }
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
  const DirectConvolution<Arithmetic> direct_;
  const Tiling tiling_;
  const Products products_;
  const Index points_;
  // Channels rounded up to whole vectors. `all_` counts the inputs of every segment.
  const Index in_span_, out_span_, all_span_, all_inputs_, widest_;
};

template <class Arithmetic>
constexpr Kernel<float> kTuned{
    [](const Layer& layer, const float* parameters, Direction direction, Buffer& packed,
       Buffer& scratch) {
      Convolution<Arithmetic>(layer).pack(parameters, direction, packed, scratch);
    },
    [](const Layer& layer, const Buffer& packed, const Slab& slab, const Forward<float>& pass,
       Buffer& scratch) {
      Convolution<Arithmetic>(layer).forward(static_cast<const float*>(packed.data()), slab, pass,
                                             scratch);
    },
    [](const Layer& layer, const Buffer& packed, const Slab& slab, const Backward<float>& pass,
       Buffer& scratch) {
      Convolution<Arithmetic>(layer).backward(static_cast<const float*>(packed.data()), slab, pass,
                                              scratch);
    },
    scaled_marginals};

}  // namespace
}  // namespace deepcnf

// The reference convolution, in float32 and float64: one Eigen product for each tap and chain.
#include <Eigen/Core>
#include <algorithm>

#include "../crf/exact.hpp"
#include "kernels.hpp"

namespace deepcnf {
namespace {

template <class Real>
struct Reference {
  using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  template <class T>
  static auto view(T* data, Index rows, Index columns, Index stride) {
    using Viewed = std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>;
    return Eigen::Map<Viewed, 0, Eigen::OuterStride<>>(data, rows, columns, stride);
  }

  template <class T>
  static auto chain_rows(T* data, const Slab& slab, Index chain, Index channels) {
    const Index first = slab.offsets[chain], stride = stride_of(channels);
    return view(data + first * stride, slab.offsets[chain + 1] - first, channels, stride);
  }

  // Tap n's weights; "tap" `window` is the bias.
  template <class T>
  static auto tap(T* parameters, const Layer& layer, Index n) {
    return view(parameters + n * layer.inputs * layer.outputs, n < layer.window ? layer.inputs : 1,
                layer.outputs, layer.outputs);
  }

  // Calls visit(n, first input row, first output row, rows) for each tap that is inside the chain.
  template <class Visit>
  static void for_each_tap(const Layer& layer, Index length, Visit visit) {
    for (Index n = 0; n < layer.window; ++n) {
      const Index shift = (n - layer.window / 2) * layer.dilation, rows = length - std::abs(shift);
      if (rows > 0) visit(n, most(shift, 0), most(-shift, 0), rows);
    }
  }

  static void pack(const Layer& layer, const Real* parameters, Buffer& packed, Buffer&) {
    const Index size = (layer.window * layer.inputs + 1) * layer.outputs;
    std::copy_n(parameters, size, reserve<Real>(packed, size));
  }

  // Applies the activation in place, and returns its slope.
  static Matrix activate(Activation kind, Matrix& z) {
    auto h = z.array();
    switch (kind) {
      case Activation::tanh:
        h = h.tanh();
        return 1 - h.square();
      case Activation::sigmoid:
        h = (1 + (-h).exp()).inverse();
        return h * (1 - h);
      case Activation::relu:
        h = (h < 0).select(0, h);
        return (h > 0).template cast<Real>();
      default:
        return Matrix::Ones(z.rows(), z.cols());
    }
  }

  static void forward(const Layer& layer, const Buffer& packed, const Slab& slab,
                      const Forward<Real>& pass, Buffer&) {
    const Real* parameters = static_cast<const Real*>(packed.data());
    for (Index chain = 0; chain < slab.chains; ++chain) {
      const auto in = chain_rows(pass.in, slab, chain, layer.inputs);
      Matrix h = tap(parameters, layer, layer.window).replicate(in.rows(), 1);
      for_each_tap(layer, in.rows(), [&](Index n, Index from, Index to, Index rows) {
        h.middleRows(to, rows).noalias() += in.middleRows(from, rows) * tap(parameters, layer, n);
      });
      Matrix slope = activate(layer.activation, h);
      for (Index i = 0; pass.dropout.threshold && i < h.rows(); ++i) {
        for (std::uint32_t c = 0; c < h.cols(); ++c) {
          const auto hash = dropout_hash(pass.dropout, slab.origins[chain] + i, c);
          const Real mask = hash < pass.dropout.threshold ? 0 : pass.dropout.scale;
          h(i, c) *= mask, slope(i, c) *= mask;
        }
      }
      if (layer.residual) h += in;
      chain_rows(pass.out, slab, chain, layer.outputs) = h;
      if (pass.slope) chain_rows(pass.slope, slab, chain, layer.outputs) = slope;
    }
  }

  static void backward(const Layer& layer, const Slab& slab, const Backward<Real>& pass, Buffer&) {
    const Index total = slab.offsets[slab.chains], stride = stride_of(layer.outputs);
    auto slope = view(pass.slope, total, layer.outputs, stride);
    slope.array() *= view(pass.delta, total, layer.outputs, stride).array();
    tap(pass.gradient, layer, layer.window) += slope.colwise().sum();
    for (Index chain = 0; chain < slab.chains; ++chain) {
      const auto in = chain_rows(pass.in, slab, chain, layer.inputs);
      const auto dz = chain_rows(pass.slope, slab, chain, layer.outputs);
      auto delta = chain_rows(pass.delta, slab, chain, layer.inputs);
      if (pass.propagate && !layer.residual) delta.setZero();
      for_each_tap(layer, in.rows(), [&](Index n, Index from, Index to, Index rows) {
        tap(pass.gradient, layer, n).noalias() +=
            in.middleRows(from, rows).transpose() * dz.middleRows(to, rows);
        if (!pass.propagate) return;
        delta.middleRows(from, rows).noalias() +=
            dz.middleRows(to, rows) * tap(pass.parameters, layer, n).transpose();
      });
    }
  }

  static constexpr Kernel<Real> kKernel{pack, forward, backward, exact_marginals<Real>};
};

}  // namespace

const Kernel<float> kEigen32 = Reference<float>::kKernel;
const Kernel<double> kEigen64 = Reference<double>::kKernel;

}  // namespace deepcnf

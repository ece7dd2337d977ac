#include "network.hpp"

#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

namespace deepcnf {
namespace {

// Python states the limits that users meet. These looser ones keep the arithmetic from overflowing.
void check_count(Index value, Index limit, const char* name) {
  if (value < 1 || value > limit) throw std::invalid_argument(name + std::string(" out of range"));
}

}  // namespace

Network::Network(Index inputs, std::vector<Layer> hidden, const std::vector<Index>& states)
    : layers(std::move(hidden)), inputs(inputs), widest(inputs) {
  check_count(inputs, 1 << 20, "features");
  check_count(layers.size() + 1, 1 << 10, "layers");
  check_count(states.size(), 1 << 10, "tracks");
  for (Index count : states) check_count(count, 1 << 12, "labels");
  const Index scores = std::accumulate(states.begin(), states.end(), Index{0});
  layers.push_back({0, scores, 1, 1, Activation::identity, false});
  for (Layer& layer : layers) {
    check_count(layer.outputs, 1 << 20, "width");
    check_count(layer.window, 1 << 11, "window");
    check_count(layer.dilation, 1 << 16, "dilation");
    layer.inputs = std::exchange(inputs, layer.outputs);
    if (layer.window % 2 == 0) throw std::invalid_argument("a window must be odd");
    if (layer.residual && layer.inputs != layer.outputs) {
      throw std::invalid_argument("a residual layer must keep its width");
    }
    starts.push_back(size);
    size += (layer.window * layer.inputs + 1) * layer.outputs;
    widest = most(widest, layer.outputs);
    reach += layer.window / 2 * layer.dilation;
  }
  Index column = 0;
  for (Index count : states) {
    heads.push_back({count, column, size});
    column += count, size += count * count;
  }
}

Index Network::slab_rows() const { return std::clamp<Index>((1 << 21) / widest, 1024, 4096); }

template <class Real>
void gather(const Batch<Real>& batch, Index inputs, const Slab& slab, Real* to) {
  const Index stride = stride_of(inputs);
  for (Index chain = 0; chain < slab.chains; ++chain) {
    const Index first = slab.origins[chain], rows = slab.offsets[chain + 1] - slab.offsets[chain];
    for (Index row = first; row < first + rows; ++row, to += stride) {
      std::fill_n(to + stride - 16, 16, Real{0});
      std::copy_n(batch.features + (batch.codes ? batch.codes[row] : row) * inputs, inputs, to);
    }
    if (!all_finite(to - rows * stride, rows * stride)) {
      const Index* after = std::upper_bound(batch.offsets, batch.offsets + batch.chains, first);
      throw std::invalid_argument("the features of sequence " +
                                  std::to_string(after - batch.offsets - 1) +
                                  " (counting from 0) hold NaN or infinity");
    }
  }
}

template void gather(const Batch<float>&, Index, const Slab&, float*);
template void gather(const Batch<double>&, Index, const Slab&, double*);

}  // namespace deepcnf

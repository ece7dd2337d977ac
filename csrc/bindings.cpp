// The Python module: it validates, converts and releases the GIL. `_core.pyi` documents it.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <map>
#include <optional>

#include "adamw.hpp"
#include "backends.hpp"
#include "objective.hpp"
#include "predictor.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace deepcnf {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
template <class T>
using Mutable = py::array_t<T, py::array::c_style>;
using Codes = std::optional<Array<std::uint8_t>>;
using LayerTuples = std::vector<std::tuple<Index, Index, Index, std::string, bool>>;
using Targets = std::optional<std::map<std::size_t, Array<float>>>;
using Merges = std::vector<std::pair<Index, std::vector<Index>>>;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// A size of −1 stands for any.
void require_shape(const py::array& array, const std::vector<Index>& shape, const char* name) {
  bool fits = array.ndim() == Index(shape.size());
  for (std::size_t i = 0; fits && i < shape.size(); ++i) {
    fits = shape[i] == -1 || shape[i] == array.shape(i);
  }
  if (fits) return;
  throw std::invalid_argument(py::str("{} has the shape {}, not {}")
                                  .format(name, array.attr("shape"), py::tuple(py::cast(shape)))
                                  .cast<std::string>());
}

// Runs work(team) without the GIL, taking it back now and then to notice Ctrl-C.
template <class Work>
auto compute(int threads, Work work) {
  require(threads >= 1 && threads <= 1024, "threads out of range");
  const py::gil_scoped_release released;
  Team team(threads, [] {
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  return work(team);
}

Network to_network(Index inputs, const LayerTuples& tuples, const std::vector<Index>& states) {
  static const std::map<std::string, Activation> kinds = {
      {"tanh", Activation::tanh}, {"sigmoid", Activation::sigmoid}, {"relu", Activation::relu}};
  std::vector<Layer> layers;
  for (const auto& [width, window, dilation, activation, residual] : tuples) {
    require(kinds.count(activation), "unknown activation");
    layers.push_back({0, width, window, dilation, kinds.at(activation), residual});
  }
  return Network(inputs, std::move(layers), states);
}

template <class Real>
Batch<Real> to_batch(const Network& network, const Array<Real>& features,
                     const Array<Index>& offsets, const Codes& codes) {
  require_shape(offsets, {-1}, "offsets");
  const Index *first = offsets.data(), *end = first + offsets.size();
  require(first != end && *first == 0 && std::is_sorted(first, end), "offsets must rise from 0");
  require_shape(features, {codes ? 256 : end[-1], network.inputs}, "the feature matrix");
  if (codes) require_shape(*codes, {end[-1]}, "codes");
  return {features.data(), codes ? codes->data() : nullptr, first, offsets.size() - 1};
}

Track to_track(const Array<std::uint16_t>& codes, const Array<bool>& sets, Index rows,
               Index states) {
  require_shape(codes, {rows}, "the label vector");
  require_shape(sets, {-1, states}, "the table of label sets");
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(sets.data());
  for (Index i = 0; i < sets.size(); i += states) {
    require(*std::max_element(bytes + i, bytes + i + states) == 1, "a label allows no state");
  }
  const Index count = sets.shape(0);
  require(std::all_of(codes.data(), codes.data() + rows, [=](Index code) { return code < count; }),
          "a label is not in its table of sets");
  return {codes.data(), sets.data()};
}

// Allocates one head's arrays, which `results` keeps.
template <class Real>
Decoded<Real> allocate(const Batch<Real>& batch, Index states, py::list& results) {
  Array<Real> probabilities({batch.rows(), states});
  Array<std::uint16_t> labels(batch.rows());
  Array<double> confidence(batch.chains);
  results.append(py::make_tuple(probabilities, labels, confidence));
  return {states, probabilities.mutable_data(), labels.mutable_data(), confidence.mutable_data()};
}

template <class Real>
std::vector<Decoded<Real>> allocate_heads(const Network& network, const Batch<Real>& batch,
                                          py::list& results) {
  std::vector<Decoded<Real>> heads;
  for (const Head& head : network.heads) heads.push_back(allocate(batch, head.states, results));
  return heads;
}

template <class Real>
auto make_predictor(Index inputs, const LayerTuples& layers, const std::vector<Index>& states,
                    const std::string& backend, const std::string& precision,
                    const Array<Real>& weights, int threads) {
  const Network network = to_network(inputs, layers, states);
  const Kernel<Real>& kernel = find_kernel<Real>(backend, precision);
  require_shape(weights, {network.size}, "the weight vector");
  return compute(threads, [&](Team& team) {
    return std::make_unique<Predictor<Real>>(network, kernel, weights.data(), team);
  });
}

template <class Real>
py::list scores(const Predictor<Real>& predictor, const Array<Real>& features,
                const Array<Index>& offsets, const Codes& codes, int threads) {
  const Batch<Real> batch = to_batch(predictor.network(), features, offsets, codes);
  py::list results, tables;
  const auto heads = allocate_heads(predictor.network(), batch, results);
  compute(threads, [&](Team& team) { predictor.score(batch, heads, team); });
  for (const py::handle result : results) tables.append(result[py::int_(0)]);
  return tables;
}

template <class Real>
py::list decode(const Predictor<Real>& predictor, const Array<Real>& features,
                const Array<Index>& offsets, const Codes& codes, bool viterbi, const Merges& wanted,
                int threads) {
  const Batch<Real> batch = to_batch(predictor.network(), features, offsets, codes);
  py::list results;
  const auto heads = allocate_heads(predictor.network(), batch, results);
  std::vector<Merge<Real>> merges;
  for (const auto& [head, groups] : wanted) {
    require(head >= 0 && head < Index(heads.size()), "a merge names no head");
    require(Index(groups.size()) == heads[head].states, "a merge needs a group for each state");
    const auto [low, high] = std::minmax_element(groups.begin(), groups.end());
    require(*low >= 0 && *high < heads[head].states, "a merge's groups are out of range");
    merges.push_back({head, groups, allocate(batch, *high + 1, results)});
  }
  compute(threads, [&](Team& team) { predictor.decode(batch, heads, merges, viterbi, team); });
  return results;
}

template <class Real>
auto make_objective(Index inputs, const LayerTuples& layers, const std::vector<Index>& states,
                    const std::string& backend, const std::string& precision) {
  return std::make_unique<Objective<Real>>(to_network(inputs, layers, states),
                                           find_kernel<Real>(backend, precision));
}

template <class Real>
py::tuple evaluate(Objective<Real>& objective, const Array<Real>& weights,
                   const Array<Real>& features, const Array<Index>& offsets, const Codes& codes,
                   const std::vector<Array<std::uint16_t>>& labels,
                   const std::vector<Array<bool>>& sets,
                   const std::optional<Array<double>>& chain_weights, const Targets& targets,
                   double dropout, std::uint64_t seed, int threads) {
  const Network& network = objective.network();
  const Batch<Real> batch = to_batch(network, features, offsets, codes);
  const std::size_t heads = network.heads.size();
  require_shape(weights, {network.size}, "the weight vector");
  require(labels.size() == heads && sets.size() == heads, "each head needs its labels");
  require(dropout >= 0 && dropout < 1, "dropout must be at least 0 and less than 1");
  if (chain_weights) require_shape(*chain_weights, {batch.chains, Index(heads)}, "chain_weights");
  Problem<Real> problem{weights.data(), batch, {}, chain_weights ? chain_weights->data() : nullptr,
                        dropout,        seed};
  for (std::size_t h = 0; h < heads; ++h) {
    problem.tracks.push_back(to_track(labels[h], sets[h], batch.rows(), network.heads[h].states));
  }
  if (targets) {
    for (const auto& [h, rows] : *targets) {
      require(h < heads, "targets name no head");
      require_shape(rows, {batch.rows(), network.heads[h].states}, "a table of targets");
      require(std::all_of(rows.data(), rows.data() + rows.size(),
                          [](float q) { return q >= 0 && q <= 1; }),
              "targets must be from 0 to 1");
      problem.tracks[h].targets = rows.data();
    }
  }
  Array<Real> gradient(network.size);
  Real* sums = gradient.mutable_data();
  const double loss =
      compute(threads, [&](Team& team) { return objective.evaluate(problem, sums, team); });
  return py::make_tuple(loss, gradient);
}

template <class Real>
double adamw(Mutable<Real> weights, const Array<Real>& gradient, Mutable<Real> mean,
             Mutable<Real> square, std::optional<Mutable<Real>> average, Index step, double rate,
             std::pair<double, double> betas, double epsilon, double decay, double scale,
             double clip, double averaging, int threads) {
  const Index size = gradient.size();
  const auto writable = [size](Mutable<Real>& array) {
    require_shape(array, {size}, "an optimiser's vector");
    return array.mutable_data();
  };
  const AdamWState<Real> state{size, writable(weights), writable(mean), writable(square),
                               average ? writable(*average) : nullptr};
  const AdamWSettings settings{step,  rate,  betas.first, betas.second, epsilon,
                               decay, scale, clip,        averaging};
  return compute(threads,
                 [&](Team& team) { return adamw_step(state, gradient.data(), settings, team); });
}

template <class Real>
void define(py::module_& module, const char* predictor, const char* objective) {
  py::class_<Predictor<Real>>(module, predictor)
      .def(py::init(&make_predictor<Real>))
      .def("scores", scores<Real>)
      .def("decode", decode<Real>);
  py::class_<Objective<Real>>(module, objective)
      .def(py::init(&make_objective<Real>))
      .def("evaluate", evaluate<Real>);
  module.def("adamw_step", adamw<Real>, "weights"_a.noconvert(), "gradient"_a, "mean"_a.noconvert(),
             "square"_a.noconvert(), "average"_a.noconvert(), py::kw_only(), "step"_a, "rate"_a,
             "betas"_a, "epsilon"_a, "decay"_a, "scale"_a, "clip"_a, "averaging"_a, "threads"_a);
}

}  // namespace
}  // namespace deepcnf

PYBIND11_MODULE(_core, module) {
  using namespace deepcnf;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::invalid_argument& error) {
      py::set_error(py::module_::import("deepcnf.errors").attr("InputError"), error.what());
    }
  });
  module.attr("openmp") = has_openmp();
  module.def("default_threads", default_threads);
  module.def("refusal", refusal);
  module.def("kernels", [] {
    py::list kernels;
    for (const Backend& b : backends()) {
      kernels.append(py::make_tuple(b.name, b.precision, b.automatic));
    }
    return kernels;
  });
  define<float>(module, "Predictor32", "Objective32");
  define<double>(module, "Predictor64", "Objective64");
}

// Every kernel that runs here against float64, with no Python, for cross-builds under an emulator.
#include <cstdio>
#include <random>

#include "backends.hpp"
#include "objective.hpp"
#include "predictor.hpp"

namespace {

using namespace deepcnf;

constexpr Index kInputs = 21, kStates = 8, kRows = 160;
constexpr Index kOffsets[] = {0, 1, 4, 60, kRows};

template <class Real>
std::vector<Real> noise(Index size, float bound, unsigned seed) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<float> uniform(-bound, bound);
  std::vector<Real> values(size);
  for (Real& value : values) value = uniform(engine);
  return values;
}

// The marginals, then the gradient.
template <class Real>
std::vector<double> results(const Kernel<Real>& kernel) {
  const Network network(kInputs,
                        {{0, 37, 11, 1, Activation::tanh, false},
                         {0, 37, 7, 2, Activation::sigmoid, true},
                         {0, 18, 3, 1, Activation::tanh, false}},
                        {kStates});
  const auto weights = noise<Real>(network.size, 0.2f, 1);
  const auto features = noise<Real>(kRows * kInputs, 1, 2);
  const Batch<Real> batch{features.data(), nullptr, kOffsets, 4};
  Team team(2);

  std::vector<Real> out(kRows * kStates + network.size);
  std::uint16_t labels[kRows];
  double confidence[4];
  Predictor<Real>(network, kernel, weights.data(), team)
      .decode(batch, {{kStates, out.data(), labels, confidence}}, {}, false, team);

  bool sets[kStates * kStates] = {};
  for (Index s = 0; s < kStates; ++s) sets[s * kStates + s] = true;
  for (Index row = 0; row < kRows; ++row) labels[row] = row / 3 % kStates;
  Objective<Real>(network, kernel)
      .evaluate({weights.data(), batch, {{labels, sets}}, nullptr, 0.1, 3},
                out.data() + kRows * kStates, team);
  return {out.begin(), out.end()};
}

double relative_error(const double* found, const double* expected, Index count) {
  double error = 0, norm = 0;
  for (Index i = 0; i < count; ++i) {
    error += std::pow(found[i] - expected[i], 2), norm += std::pow(expected[i], 2);
  }
  return std::sqrt(error / norm);
}

}  // namespace

int main() {
  const auto exact = results(find_kernel<double>("eigen", "float64"));
  bool passed = true;
  for (const Backend& backend : backends()) {
    if (!backend.floats || backend.refusal()) continue;
    const auto found = results(*backend.floats);
    const Index split = kRows * kStates;
    const double marginals = relative_error(&found[0], &exact[0], split);
    const double gradient = relative_error(&found[split], &exact[split], exact.size() - split);
    std::printf("%s %s: marginals %.1e, gradient %.1e\n", backend.name.c_str(),
                backend.precision.c_str(), marginals, gradient);
    const double bound = backend.precision == "bfloat16" ? 0.02 : 1e-5;
    passed = passed && marginals < bound && gradient < bound;
  }
  return passed ? 0 : 1;
}

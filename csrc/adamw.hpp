// One AdamW step (Loshchilov & Hutter 2019), with clipping and a running average of the weights,
// in a single pass over memory after the gradient's norm.
#pragma once

#include <cmath>
#include <numeric>
#include <vector>

#include "parallel.hpp"

namespace deepcnf {

struct AdamWSettings {
  Index step;  // counts from 1
  double rate, beta1, beta2, epsilon, decay;
  double scale, clip;  // the gradient is scaled, then shortened to a norm of at most `clip`
  double averaging;    // the share of its way to the new weights that `average` moves
};

template <class Real>
struct AdamWState {
  Index size;
  Real *weights, *mean, *square;
  Real* average;  // may be null
};

template <class Real>
double norm_of(const Real* x, Index size, Team& team) {
  std::vector<double> parts(ceil_div(size, Team::kRange));
  team.run_ranges(size, [&](Index begin, Index end) {
    double lanes[8] = {};
    for (; begin + 8 <= end; begin += 8) {
      for (int i = 0; i < 8; ++i) lanes[i] += double{x[begin + i]} * x[begin + i];
    }
    for (; begin < end; ++begin) lanes[0] += double{x[begin]} * x[begin];
    parts[(end - 1) / Team::kRange] = std::accumulate(lanes, lanes + 8, 0.0);
  });
  return std::sqrt(std::accumulate(parts.begin(), parts.end(), 0.0));
}

// Returns the scaled gradient's norm, and changes nothing if that is not finite.
template <class Real>
double adamw_step(const AdamWState<Real>& state, const Real* gradient, const AdamWSettings& s,
                  Team& team) {
  const double norm = std::abs(s.scale) * norm_of(gradient, state.size, team);
  if (!std::isfinite(norm)) return norm;
  team.run_ranges(state.size, [&](Index begin, Index end) {
    // m ← m + (1 − β₁)(g − m)     v ← v + (1 − β₂)(g² − v)     w ← w − rate (m̂ / (√v̂ + ε) + decay
    // w)
    const Real scale = norm > s.clip ? s.scale * s.clip / norm : s.scale;
    const Real gain1 = 1 - s.beta1, gain2 = 1 - s.beta2, keep = 1 - s.rate * s.decay;
    const Real rate = s.rate / (1 - std::pow(s.beta1, s.step)), epsilon = s.epsilon;
    const Real unbias = 1 / (1 - std::pow(s.beta2, s.step)), averaging = s.averaging;
    Real *w = state.weights, *m = state.mean, *v = state.square, *average = state.average;
    for (Index i = begin; i < end; ++i) {
      const Real g = scale * gradient[i];
      m[i] += gain1 * (g - m[i]);
      v[i] += gain2 * (g * g - v[i]);
      w[i] = keep * w[i] - rate * m[i] / (std::sqrt(unbias * v[i]) + epsilon);
    }
    for (Index i = begin; average && i < end; ++i) average[i] += averaging * (w[i] - average[i]);
  });
  return norm;
}

}  // namespace deepcnf

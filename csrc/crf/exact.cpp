#include "exact.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace deepcnf {
namespace {

template <class Term>
double log_sum_exp(Index count, Term term) {
  double top = term(0), sum = 0;
  for (Index i = 1; i < count; ++i) top = std::max(top, term(i));
  for (Index i = 0; i < count; ++i) sum += std::exp(term(i) - top);
  return top + std::log(sum);
}

}  // namespace

template <class Real>
double exact_marginals(const Lattice<Real>& lattice, Buffer& scratch) {
  const Index length = lattice.length, states = lattice.states;
  const Real* transitions = lattice.transitions;
  double* alpha = reserve<double>(scratch, length * states);

  // α₀ = s₀        αₜ(j) = sₜ(j) + log Σᵢ exp(αₜ₋₁(i) + T(i, j))
  std::copy_n(lattice.scores, length * states, alpha);
  for (double* row = alpha + states; row < alpha + length * states; row += states) {
    for (Index j = 0; j < states; ++j) {
      row[j] += log_sum_exp(states, [&](Index i) {  //
        return row[i - states] + transitions[i * states + j];
      });
    }
  }
  const double log_z = log_sum_exp(states, [&](Index j) {  //
    return alpha[(length - 1) * states + j];
  });

  // βₜ(i) = log Σⱼ exp(T(i, j) + γₜ₊₁(j)), with γ = s + β
  std::vector<double> beta(states), gamma(states), pairs(lattice.pairs ? states * states : 0);
  for (Index t = length - 1; t >= 0; --t) {
    const double* forward = alpha + t * states;
    for (Index i = 0; t < length - 1 && i < states; ++i) {
      const auto onward = [&](Index j) { return transitions[i * states + j] + gamma[j]; };
      beta[i] = log_sum_exp(states, onward);
      for (Index j = 0; lattice.pairs && j < states; ++j) {
        pairs[i * states + j] += std::exp(forward[i] + onward(j) - log_z);
      }
    }
    // Each row gets its own normaliser, which rounding cannot set apart from it.
    const double row_z = log_sum_exp(states, [&](Index i) { return forward[i] + beta[i]; });
    Real* row = lattice.scores + t * states;
    for (Index i = 0; i < states; ++i) {
      gamma[i] = row[i] + beta[i];
      row[i] = std::exp(forward[i] + beta[i] - row_z);
    }
  }
  std::copy(pairs.begin(), pairs.end(), lattice.pairs);
  return log_z;
}

template <class Real>
void viterbi(const Lattice<Real>& lattice, std::uint16_t* path, Buffer& scratch) {
  const Index length = lattice.length, states = lattice.states;
  auto* came_from = reserve<std::uint16_t>(scratch, length * states);
  // δₜ(j) = sₜ(j) + maxᵢ (δₜ₋₁(i) + T(i, j))
  std::vector<double> best(lattice.scores, lattice.scores + states), next(states);
  for (Index t = 1; t < length; ++t) {
    for (Index j = 0; j < states; ++j) {
      Index winner = 0;
      double top = best[0] + lattice.transitions[j];
      for (Index i = 1; i < states; ++i) {
        const double score = best[i] + lattice.transitions[i * states + j];
        winner = score > top ? i : winner;
        top = std::max(top, score);
      }
      came_from[t * states + j] = winner;
      next[j] = top + lattice.scores[t * states + j];
    }
    best.swap(next);
  }
  path[length - 1] = std::max_element(best.begin(), best.end()) - best.begin();
  for (Index t = length - 1; t > 0; --t) path[t - 1] = came_from[t * states + path[t]];
}

template double exact_marginals(const Lattice<float>&, Buffer&);
template double exact_marginals(const Lattice<double>&, Buffer&);
template void viterbi(const Lattice<float>&, std::uint16_t*, Buffer&);
template void viterbi(const Lattice<double>&, std::uint16_t*, Buffer&);

}  // namespace deepcnf

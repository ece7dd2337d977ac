// Prediction with fixed weights. Each chain's result is the same, to the bit, in any batch and on
// any number of threads.
#pragma once

#include "network.hpp"
#include "parallel.hpp"

namespace deepcnf {

// Where one head's results go: a row of `states` probabilities and a label for each residue, and
// the mean probability of its labels for each chain.
template <class Real>
struct Decoded {
  Index states;
  Real* probabilities;
  std::uint16_t* labels;
  double* confidence;
};

// A coarser view of a head, whose state s counts towards groups[s].
template <class Real>
struct Merge {
  Index head;
  std::vector<Index> groups;
  Decoded<Real> result;
};

template <class Real>
class Predictor {
 public:
  Predictor(Network network, const Kernel<Real>& kernel, const Real* parameters, Team& team);

  const Network& network() const { return network_; }

  // Writes each head's scores where its probabilities go.
  void score(const Batch<Real>& batch, const std::vector<Decoded<Real>>& heads, Team& team) const;

  void decode(const Batch<Real>& batch, const std::vector<Decoded<Real>>& heads,
              const std::vector<Merge<Real>>& merges, bool best_path, Team& team) const;

 private:
  struct Job;
  std::vector<Job> plan(const Batch<Real>& batch, int threads) const;
  void run(const Job& job, const Batch<Real>& batch, const std::vector<Decoded<Real>>& heads,
           Team& team) const;

  const Network network_;
  const Kernel<Real>& kernel_;
  std::vector<Buffer> packed_;
  std::vector<std::vector<Real>> transitions_;
};

}  // namespace deepcnf

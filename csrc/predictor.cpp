#include "predictor.hpp"

#include <stdexcept>

#include "crf/exact.hpp"

namespace deepcnf {
namespace {

// Each thread keeps its own, so that small calls allocate nothing.
struct Workspace {
  Buffer activations[2], scratch;
};
thread_local Workspace workspace;
constexpr Index kMostBytesKept = 32 << 20;

// Picks each residue's likeliest label, unless a path has chosen them, and averages its
// probability.
template <class Real>
void label(const Decoded<Real>& result, const Batch<Real>& batch, Index chain, bool chosen) {
  const Index states = result.states;
  double sum = 0;
  for (Index row = batch.offsets[chain]; row < batch.offsets[chain + 1]; ++row) {
    const Real* p = result.probabilities + row * states;
    if (!chosen) {
      Real top = p[0];
      for (Index s = 1; s < states; ++s) top = std::max(top, p[s]);
      Index best = 0;
      for (Index s = states - 1; s >= 0; --s) best = p[s] == top ? s : best;
      result.labels[row] = best;
    }
    sum += p[result.labels[row]];
  }
  result.confidence[chain] = sum / most(batch.length(chain), 1);
}

template <class Real>
void merge_rows(const Merge<Real>& merge, const Decoded<Real>& head, Index first, Index end,
                bool best_path) {
  const Index fine = head.states, coarse = merge.result.states;
  Real* to = merge.result.probabilities;
  std::fill(to + first * coarse, to + end * coarse, Real{0});
  for (Index s = 0; s < fine; ++s) {
    const Index group = merge.groups[s];
    for (Index row = first; row < end; ++row) {
      to[row * coarse + group] += head.probabilities[row * fine + s];
    }
  }
  for (Index row = first; best_path && row < end; ++row) {
    merge.result.labels[row] = merge.groups[head.labels[row]];
  }
}

}  // namespace

// A slab, and the batch rows to keep of each of its pieces; the rest of a piece is halo.
template <class Real>
struct Predictor<Real>::Job {
  SlabLayout layout;
  std::vector<std::pair<Index, Index>> kept;
};

template <class Real>
Predictor<Real>::Predictor(Network network, const Kernel<Real>& kernel, const Real* parameters,
                           Team& team)
    : network_(std::move(network)), kernel_(kernel), packed_(network_.layers.size()) {
  if (!all_finite(parameters, network_.size)) {
    throw std::invalid_argument("the weights hold NaN or infinity");
  }
  team.run(packed_.size(), [&](Index k) {
    kernel_.pack(network_.layers[k], parameters + network_.starts[k], Direction::forward,
                 packed_[k], workspace.scratch);
  });
  for (const Head& head : network_.heads) {
    const Real* first = parameters + head.transitions;
    transitions_.emplace_back(first, first + head.states * head.states);
  }
}

// A long chain is cut at points that depend on its length alone. Slabs shrink towards the end of
// the batch, so that the threads finish together. The weights are packed already, so half of
// `slab_rows` is enough.
template <class Real>
auto Predictor<Real>::plan(const Batch<Real>& batch, int threads) const -> std::vector<Job> {
  const Index halo = network_.reach, full = network_.slab_rows() / 2,
              longest = most(2 * full, 32 * halo);
  std::vector<Job> jobs;
  Index target = 0;
  for (Index chain = 0; chain < batch.chains; ++chain) {
    const Index start = batch.offsets[chain], length = batch.length(chain);
    Index pieces = ceil_div(length, longest);
    if (pieces > 1) pieces = round_up(pieces, 2);
    for (Index piece = 0; piece < pieces; ++piece) {
      const Index begin = length * piece / pieces, end = length * (piece + 1) / pieces;
      const Index from = most(begin - halo, 0), to = least(end + halo, length);
      if (jobs.empty() || jobs.back().layout.rows() + (to - from) / 2 > target) {
        jobs.emplace_back();
        const Index share = (batch.rows() - start - begin) / (2 * threads);
        target = threads == 1 ? full : std::clamp<Index>(share, 512, full);
      }
      jobs.back().layout.add(start + from, to - from);
      jobs.back().kept.emplace_back(start + begin, start + end);
    }
  }
  return jobs;
}

template <class Real>
void Predictor<Real>::run(const Job& job, const Batch<Real>& batch,
                          const std::vector<Decoded<Real>>& heads, Team& team) const {
  const Slab slab = job.layout.slab();
  const Index size = job.layout.rows() * stride_of(network_.widest);
  Real* in = reserve<Real>(workspace.activations[0], size);
  Real* out = reserve<Real>(workspace.activations[1], size);
  gather(batch, network_.inputs, slab, in);
  for (std::size_t k = 0; k < packed_.size(); ++k) {
    team.check();
    kernel_.forward(network_.layers[k], packed_[k], slab, {in, out, kNoDropout}, workspace.scratch);
    std::swap(in, out);
  }
  const Index stride = stride_of(network_.layers.back().outputs);
  for (Index piece = 0; piece < slab.chains; ++piece) {
    const auto [begin, end] = job.kept[piece];
    for (std::size_t h = 0; h < heads.size(); ++h) {
      const Index states = heads[h].states;
      const Real* from = in + (slab.offsets[piece] + begin - slab.origins[piece]) * stride +
                         network_.heads[h].column;
      Real* to = heads[h].probabilities + begin * states;
      for (Index row = 0; row < end - begin; ++row) {
        for (Index s = 0; s < states; ++s) to[row * states + s] = from[row * stride + s];
      }
      if (!all_finite(to, (end - begin) * states)) {
        throw std::invalid_argument("the scores overflow: the features or weights are too large");
      }
    }
  }
}

template <class Real>
void Predictor<Real>::score(const Batch<Real>& batch, const std::vector<Decoded<Real>>& heads,
                            Team& team) const {
  const std::vector<Job> jobs = plan(batch, team.threads());
  team.run(jobs.size(), [&](Index j) { run(jobs[j], batch, heads, team); });
}

template <class Real>
void Predictor<Real>::decode(const Batch<Real>& batch, const std::vector<Decoded<Real>>& heads,
                             const std::vector<Merge<Real>>& merges, bool best_path,
                             Team& team) const {
  score(batch, heads, team);
  const auto decode_chain = [&](Index chain) {
    const Index first = batch.offsets[chain], length = batch.length(chain);
    for (std::size_t h = 0; h < heads.size(); ++h) {
      const Decoded<Real>& head = heads[h];
      const Lattice<Real> lattice{length, head.states, transitions_[h].data(),
                                  head.probabilities + first * head.states, nullptr};
      if (length && best_path) viterbi(lattice, head.labels + first, workspace.scratch);
      if (length) kernel_.marginals(lattice, workspace.scratch);
      label(head, batch, chain, best_path);
    }
    for (const Merge<Real>& merge : merges) {
      merge_rows(merge, heads[merge.head], first, first + length, best_path);
      label(merge.result, batch, chain, best_path);
    }
    if (workspace.scratch.capacity() > kMostBytesKept) workspace.scratch.release();
  };
  const Index groups = least(batch.chains, batch.rows() / 1024 + 1);
  team.run(groups, [&](Index group) {
    const Index end = batch.chains * (group + 1) / groups;
    for (Index chain = batch.chains * group / groups; chain < end; ++chain) decode_chain(chain);
  });
}

template class Predictor<float>;
template class Predictor<double>;

}  // namespace deepcnf

#include "parallel.hpp"

#include <exception>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif
#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace deepcnf {
namespace {

// Denormals are slow, and too small to matter here. The caller's mode comes back afterwards.
class FlushDenormals {
 public:
  FlushDenormals() { set(saved_ | kFlush); }
  ~FlushDenormals() { set(saved_); }

 private:
#if defined(__SSE__)
  static constexpr std::uint64_t kFlush = 0x8040;
  static std::uint64_t get() { return _mm_getcsr(); }
  static void set(std::uint64_t mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kFlush = 1 << 24;
  static std::uint64_t get() {
    std::uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" ::"r"(mode)); }
#else
  static constexpr std::uint64_t kFlush = 0;
  static std::uint64_t get() { return 0; }
  static void set(std::uint64_t) {}
#endif
  const std::uint64_t saved_ = get();
};

struct Stopped {};

// A forked child would wait for ever on libgomp's threads, which it does not inherit. Ending them
// before a fork lets both processes start their own. LLVM's runtime handles forks itself.
#if defined(_OPENMP) && !defined(KMP_VERSION_MAJOR)
[[maybe_unused]] const int kForkHandler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif

}  // namespace

#ifdef _OPENMP
bool has_openmp() { return true; }
int default_threads() { return least(omp_get_max_threads(), omp_get_num_procs()); }
#else
bool has_openmp() { return false; }
int default_threads() { return 1; }
#endif

Team::Team(int threads, std::function<void()> poll) : threads_(threads), poll_(std::move(poll)) {}

void Team::run(Index count, const std::function<void(Index)>& task) {
  std::exception_ptr failure;
  std::atomic<Index> next = 0;
  const auto work = [&] {
    const FlushDenormals flush;
    try {
      for (Index i = next++; i < count; i = next++) check(), task(i);
    } catch (...) {
      if (!stopped_.exchange(true)) failure = std::current_exception();
    }
  };
#ifdef _OPENMP
#pragma omp parallel num_threads(most(least(threads_, count), 1))
#endif
  work();
  if (failure) std::rethrow_exception(failure);
}

void Team::run_ranges(Index size, const std::function<void(Index, Index)>& task) {
  run(ceil_div(size, kRange), [&](Index i) { task(i * kRange, least((i + 1) * kRange, size)); });
}

void Team::check() {
  if (stopped_) throw Stopped{};
  if (!poll_ || std::this_thread::get_id() != owner_) return;
  if (Clock::now() - polled_ < std::chrono::milliseconds(200)) return;
  poll_();
  polled_ = Clock::now();
}

}  // namespace deepcnf

#include "backends.hpp"

#include <stdexcept>
#include <tuple>

#include "conv/kernels.hpp"

#ifdef DEEPCNF_X86
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace deepcnf {
namespace {

const char* runs_anywhere() { return nullptr; }
[[maybe_unused]] const char* not_built() { return "it was not built for this platform"; }

// The compiler's feature tests read XGETBV as well as CPUID, so they cover the operating system.
#ifdef DEEPCNF_X86
const char* needs_avx2() {
  const bool has = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  return has ? nullptr : "this CPU lacks AVX2 or FMA";
}

const char* needs_avx512() {
  const bool has = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                   __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has ? needs_avx2() : "this CPU lacks AVX-512";
}
#endif

#ifdef DEEPCNF_BFLOAT16
const char* needs_bfloat16() {
  return __builtin_cpu_supports("avx512bf16") ? needs_avx512() : "this CPU lacks AVX-512 bfloat16";
}

const char* needs_amx() {
  constexpr unsigned kBFloat16AndTile = 1u << 22 | 1u << 24;
  unsigned a, b, c, d;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (d & kBFloat16AndTile) != kBFloat16AndTile) {
    return "this CPU lacks AMX";
  }
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  const bool granted = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return granted ? needs_avx512() : "the operating system refuses permission to use AMX";
}
#endif

const Backend* find(const std::string& name, const std::string& precision) {
  for (const Backend& backend : backends()) {
    if (backend.name == name && backend.precision == precision) return &backend;
  }
  return nullptr;
}

}  // namespace

const std::vector<Backend>& backends() {
  static const std::vector<Backend> all = {
#ifdef DEEPCNF_BFLOAT16
      {"amx", "bfloat16", false, needs_amx, &kAmx},
      {"avx512", "bfloat16", true, needs_bfloat16, &kAvx512BFloat16},
#else
      {"amx", "bfloat16", false, not_built, nullptr},
      {"avx512", "bfloat16", false, not_built, nullptr},
#endif
#ifdef DEEPCNF_X86
      {"avx512", "float32", true, needs_avx512, &kAvx512},
      {"avx2", "float32", true, needs_avx2, &kAvx2},
#else
      {"avx512", "float32", false, not_built, nullptr},
      {"avx2", "float32", false, not_built, nullptr},
#endif
      {"portable", "float32", true, runs_anywhere, &kPortable},
      {"portable", "bfloat16", false, runs_anywhere, &kAmxEmulated},
      {"eigen", "float32", true, runs_anywhere, &kEigen32},
      {"eigen", "float64", true, runs_anywhere, nullptr, &kEigen64},
  };
  return all;
}

std::string refusal(const std::string& name, const std::string& precision) {
  if (const Backend* backend = find(name, precision)) {
    const char* reason = backend->refusal();
    return reason ? reason : "";
  }
  std::string offered;
  for (const Backend& backend : backends()) {
    if (backend.name == name) offered += (offered.empty() ? "" : " and ") + backend.precision;
  }
  return offered.empty() ? "there is no such backend" : "it computes in " + offered + " only";
}

template <class Real>
const Kernel<Real>& find_kernel(const std::string& name, const std::string& precision) {
  const std::string reason = refusal(name, precision);
  if (!reason.empty()) throw std::invalid_argument(reason);
  const Backend& backend = *find(name, precision);
  const auto* kernel = std::get<const Kernel<Real>*>(std::tuple(backend.floats, backend.doubles));
  if (!kernel) throw std::invalid_argument("the arrays' type does not suit " + precision);
  return *kernel;
}

template const Kernel<float>& find_kernel(const std::string&, const std::string&);
template const Kernel<double>& find_kernel(const std::string&, const std::string&);

}  // namespace deepcnf

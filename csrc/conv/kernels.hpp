// Every kernel. Each is defined in a file of its own, built with the flags that it needs.
#pragma once

#include "../kernel.hpp"

namespace deepcnf {

extern const Kernel<float> kEigen32, kPortable, kAmxEmulated;
extern const Kernel<double> kEigen64;
#ifdef DEEPCNF_X86
extern const Kernel<float> kAvx2, kAvx512;
#endif
#ifdef DEEPCNF_BFLOAT16
extern const Kernel<float> kAvx512BFloat16, kAmx;
#endif

}  // namespace deepcnf

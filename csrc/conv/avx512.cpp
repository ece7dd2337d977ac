// The tuned kernel on 512-bit vectors.
#include "kernels.hpp"
#include "tuned.hpp"

const deepcnf::Kernel<float> deepcnf::kAvx512 = kTuned<RegisterProduct<Float32Cells>>;

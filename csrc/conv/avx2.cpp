// The tuned kernel on 256-bit vectors, with FMA.
#include "kernels.hpp"
#include "tuned.hpp"

const deepcnf::Kernel<float> deepcnf::kAvx2 = kTuned<RegisterProduct<Float32Cells>>;

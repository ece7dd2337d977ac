// The tuned kernel on 128-bit vectors: SSE2 or NEON.
#include "kernels.hpp"
#include "tuned.hpp"

const deepcnf::Kernel<float> deepcnf::kPortable = kTuned<RegisterProduct<Float32Cells>>;

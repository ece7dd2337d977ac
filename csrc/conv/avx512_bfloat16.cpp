// The tuned kernel on 512-bit vectors, multiplying pairs of bfloat16 values.
#include <immintrin.h>

#include "kernels.hpp"
#include "tuned.hpp"

namespace deepcnf {
namespace {

struct DotProductCells : BFloat16Cells {
  static Vec multiply_add(Vec a, Vec b, Vec sum) {
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
  }
};

}  // namespace

const Kernel<float> kAvx512BFloat16 = kTuned<RegisterProduct<DotProductCells>>;

}  // namespace deepcnf

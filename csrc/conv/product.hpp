// The real matrix product under the tuned convolution, in vector registers.
//
// Operands are made of 32-bit cells: one float32, or two bfloat16 values 16 apart along the summed
// index. The right operand is stored in panels of a few vectors' width, each [cell][column], so
// that it streams from memory in order. Sums are float32, and every row is summed in the same
// order whatever the number of rows.
#pragma once

#include "../vector.hpp"

namespace deepcnf {
namespace {

// out = (addend or 0) + left · right, where left(row, cell) is at row·row_step + cell·cell_step.
struct Product {
  Index rows, cells, columns;
  const float* left;
  Index row_step, cell_step;
  const float* right;
  const float* addend;
  float* out;
  Index stride;  // of `addend` and `out`
};

struct Float32Cells {
  static constexpr Index kValues = 1;
  static constexpr Index kColumnMultiple = kLanes;
  static Index cells(Index values) { return values; }
  static Index first_value(Index cell) { return cell; }
  static Vec join(Vec value, Vec) { return value; }
  static Vec multiply_add(Vec a, Vec b, Vec sum) { return sum + a * b; }
};

struct BFloat16Cells {
  static constexpr Index kValues = 2;
  static constexpr Index kColumnMultiple = 16;
  static Index cells(Index values) { return values / 32 * 16 + least(values % 32, 16); }
  static Index first_value(Index cell) { return cell / 16 * 32 + cell % 16; }
  static Vec join(Vec low, Vec high) {
    return (Vec)((((Words)low + 0x8000) >> 16) | (((Words)high + 0x8000) & 0xffff0000));
  }
};

template <class Cells>
struct RegisterProduct : Cells {
#if defined(__AVX512F__) || defined(__aarch64__)
  static constexpr int kPanelVectors = 4, kAccumulators = 24;
#else
  static constexpr int kPanelVectors = 3, kAccumulators = 12;
#endif
  static constexpr Index kRowMultiple = 4;

  // The width of the next panel when `remaining` columns are left: as even as can be.
  static Index panel_width(Index remaining) {
    const Index vectors = remaining / kLanes;
    return ceil_div(vectors, ceil_div(vectors, kPanelVectors)) * kLanes;
  }

  static void begin() {}
  static void end() {}

  static void multiply(const Product& p) {
    for (Index column = 0, width; column < p.columns; column += width) {
      width = panel_width(p.columns - column);
      panel<kPanelVectors>(p, column, width / kLanes);
    }
  }

 private:
  template <int Vectors>
  static void panel(const Product& p, Index column, Index vectors) {
    if constexpr (Vectors > 1) {
      if (vectors < Vectors) return panel<Vectors - 1>(p, column, vectors);
    }
    constexpr int kRows = least(kAccumulators / Vectors, 8);
    // While this panel is in use, the blocks of rows take equal turns at fetching the next.
    const float* next = p.right + (column + Vectors * kLanes) * p.cells;
    const Index blocks = ceil_div(p.rows, kRows);
    const Index pace = least(ceil_div(kPanelVectors * kLanes, blocks), 32);
    for (Index b = 0, row = 0; b < blocks; ++b, next += pace * p.cells) {
      const Index rows = ceil_div(p.rows - row, blocks - b);
      block<kRows, Vectors>(p, row, rows, column, next, pace);
      row += rows;
    }
  }

  template <int Rows, int Vectors>
  static void block(const Product& p, Index row, Index rows, Index column, const float* ahead,
                    Index pace) {
    if constexpr (Rows > 1) {
      if (rows < Rows) return block<Rows - 1, Vectors>(p, row, rows, column, ahead, pace);
    }
    const Index row_step = p.row_step, cell_step = p.cell_step, stride = p.stride;
    const float* left = p.left + row * row_step;
    const float* right = p.right + column * p.cells;
    const Index corner = row * stride + column;
    Vec sums[Rows * Vectors] = {};
    if (p.addend) {
      DEEPCNF_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] = load(p.addend + corner + i / Vectors * stride + i % Vectors * kLanes);
      }
    }
#pragma GCC unroll 2
    for (Index cell = p.cells; cell > 0; --cell) {
      prefetch(ahead, 0);
      prefetch(ahead, 16);
      Vec b[Vectors];
      DEEPCNF_UNROLL
      for (int v = 0; v < Vectors; ++v) b[v] = load(right + v * kLanes);
      DEEPCNF_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vec a = (Vec)(Words{} + load<std::uint32_t>(left + r * row_step));
        DEEPCNF_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[r * Vectors + v] = Cells::multiply_add(a, b[v], sums[r * Vectors + v]);
        }
      }
      left += cell_step, right += Vectors * kLanes, ahead += pace;
    }
    float* out = p.out + corner;
    DEEPCNF_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      store(out + i / Vectors * stride + i % Vectors * kLanes, sums[i]);
    }
  }
};

}  // namespace
}  // namespace deepcnf

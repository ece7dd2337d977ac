// The real matrix product on AMX's eight tile registers, each 16 rows of 16 cells.
//
// Registers 0–3 hold 2 × 2 tiles of float32 sums, 4–5 the left operand and 6–7 the right. `Tiles`
// supplies the instructions. Rows are computed in whole tiles; those past the end are padding.
#pragma once

#include "product.hpp"
#include "tiling.hpp"

namespace deepcnf {
namespace {

template <class Tiles>
struct TileProduct : BFloat16Cells {
  static constexpr Index kRowMultiple = 16;
  static Index cells(Index values) { return round_up(BFloat16Cells::cells(values), 16); }
  static Index panel_width(Index remaining) { return least(remaining, 32); }
  static void begin() { Tiles::configure(); }
  static void end() { Tiles::release(); }

  static void multiply(const Product& p) {
    for (Index row = 0; row < p.rows; row += 32) {
      const bool tall = p.rows - row > 16;
      const float* left = p.left + row * p.row_step;
      Index step = p.row_step;
      // A tile's cells must be adjacent. Only sums over tiles of the chain come transposed.
      alignas(64) float turned[32 * kMostTiles / 2];
      if (p.cell_step != 1) {
        for (Index cell = 0; cell < p.cells; ++cell) {
          for (Index r = 0; r < (tall ? 32 : 16); ++r) {
            copy(turned + r * p.cells + cell, left + cell * p.cell_step + r, 1);
          }
        }
        left = turned, step = p.cells;
      }
      for (Index column = 0; column < p.columns; column += 32) {
        const bool wide = p.columns - column > 16;
        const auto run = tall ? (wide ? block<true, true> : block<true, false>)
                              : (wide ? block<false, true> : block<false, false>);
        run(p, left, step, row, column);
      }
    }
  }

 private:
  template <int Register>
  static DEEPCNF_INLINE void start(const Product& p, Index at) {
    if (p.addend) return Tiles::template load<Register>(p.addend + at, p.stride);
    Tiles::template zero<Register>();
  }

  template <bool Tall, bool Wide>
  static void block(const Product& p, const float* left, Index step, Index row, Index column) {
    constexpr Index kWidth = Wide ? 32 : 16;
    const float* right = p.right + column * p.cells;
    const Index top = row * p.stride + column, bottom = top + 16 * p.stride;
    start<0>(p, top);
    if (Wide) start<1>(p, top + 16);
    if (Tall) start<2>(p, bottom);
    if (Tall && Wide) start<3>(p, bottom + 16);
    for (Index cell = 0; cell < p.cells; cell += 16) {
      Tiles::template load<4>(left + cell, step);
      Tiles::template load<6>(right + cell * kWidth, kWidth);
      Tiles::template multiply_add<0, 4, 6>();
      if (Wide) Tiles::template load<7>(right + cell * kWidth + 16, kWidth);
      if (Wide) Tiles::template multiply_add<1, 4, 7>();
      if (Tall) Tiles::template load<5>(left + 16 * step + cell, step);
      if (Tall) Tiles::template multiply_add<2, 5, 6>();
      if (Tall && Wide) Tiles::template multiply_add<3, 5, 7>();
    }
    Tiles::template store<0>(p.out + top, p.stride);
    if (Wide) Tiles::template store<1>(p.out + top + 16, p.stride);
    if (Tall) Tiles::template store<2>(p.out + bottom, p.stride);
    if (Tall && Wide) Tiles::template store<3>(p.out + bottom + 16, p.stride);
  }
};

}  // namespace
}  // namespace deepcnf

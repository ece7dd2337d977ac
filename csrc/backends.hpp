// The kernels by name, and which of them this machine can run.
#pragma once

#include <string>
#include <vector>

#include "kernel.hpp"

namespace deepcnf {

struct Backend {
  std::string name, precision;
  bool automatic;            // its own instructions have passed the tests, so `auto` may pick it
  const char* (*refusal)();  // why it cannot run here, or null
  const Kernel<float>* floats;
  const Kernel<double>* doubles = nullptr;
};

// Fastest first.
const std::vector<Backend>& backends();

// Why a backend cannot run here in a precision; empty if it can.
std::string refusal(const std::string& name, const std::string& precision);

// Throws std::invalid_argument if it cannot run.
template <class Real>
const Kernel<Real>& find_kernel(const std::string& name, const std::string& precision);

}  // namespace deepcnf

cmake_minimum_required(VERSION 3.18...4.0)
project(deepcnf LANGUAGES CXX)

option(DEEPCNF_PYTHON "Build the Python module; otherwise a stand-alone check of the kernels" ON)
option(DEEPCNF_WERROR "Treat warnings as errors" OFF)
option(DEEPCNF_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -Wpedantic -fno-math-errno -fno-trapping-math -ffp-contract=fast)
if(DEEPCNF_WERROR)
  add_compile_options(-Werror)
endif()
if(DEEPCNF_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(
  engine STATIC
  csrc/backends.cpp
  csrc/buffer.cpp
  csrc/conv/amx_emulated.cpp
  csrc/conv/eigen.cpp
  csrc/conv/portable.cpp
  csrc/crf/exact.cpp
  csrc/network.cpp
  csrc/objective.cpp
  csrc/parallel.cpp
  csrc/predictor.cpp)
target_include_directories(engine PUBLIC csrc)
target_include_directories(engine SYSTEM PRIVATE csrc/third_party/eigen)
target_compile_definitions(engine PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)

# Only these files get instruction flags, so one build runs on every CPU of its architecture.
function(add_kernel name)
  target_sources(engine PRIVATE csrc/conv/${name}.cpp)
  set_source_files_properties(csrc/conv/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
endfunction()

include(CheckCXXCompilerFlag)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" DEEPCNF_X86)
if(DEEPCNF_X86)
  set(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma)
  add_kernel(avx2 -mavx2 -mfma)
  add_kernel(avx512 ${avx512})
  target_compile_definitions(engine PRIVATE DEEPCNF_X86)
  check_cxx_compiler_flag(-mamx-bf16 DEEPCNF_BFLOAT16)
  if(DEEPCNF_BFLOAT16 AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    add_kernel(avx512_bfloat16 ${avx512} -mavx512bf16)
    add_kernel(amx ${avx512} -mamx-tile -mamx-bf16)
    target_compile_definitions(engine PRIVATE DEEPCNF_BFLOAT16)
  endif()
endif()

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(engine PRIVATE OpenMP::OpenMP_CXX)
else()
  message(WARNING "OpenMP was not found: deepcnf will run on one thread.")
endif()

if(DEEPCNF_PYTHON)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  # Link-time optimisation would mix code built with different instruction flags.
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
  pybind11_add_module(_core csrc/bindings.cpp)
  target_link_libraries(_core PRIVATE engine)
  install(TARGETS _core DESTINATION deepcnf)
else()
  add_executable(check_kernels tests/native/check_kernels.cpp)
  target_link_libraries(check_kernels PRIVATE engine)
endif()

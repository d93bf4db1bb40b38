# Adds the GPU kernel to the library, or a stand-in that says there is no GPU.

find_program(HIPCC hipcc HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)
find_program(NVCC nvcc PATHS /usr/local/cuda/bin)

if(TRACESTAT_KERNEL AND HIPCC)
  message(STATUS "Compiling the kernel with ${HIPCC}")
  set(GPU_TARGETS "$ENV{GPU_TARGETS}" CACHE STRING "Architectures; hipcc asks the node if empty")
  string(REGEX MATCHALL "[^;, ]+" architectures "${GPU_TARGETS}")
  list(TRANSFORM architectures PREPEND --offload-arch=)
  # hipcc is clang, whose coverage runtime is not the host compiler's, so this object gets no counters.
  add_custom_command(
    OUTPUT device_gpu.o
    COMMAND "${HIPCC}" -std=c++17 -fPIC ${architectures} "-I${PROJECT_SOURCE_DIR}/include"
            -x hip -c "${PROJECT_SOURCE_DIR}/src/device_gpu.cu" -o device_gpu.o
    DEPENDS src/device_gpu.cu include/tracestat/device.hpp include/tracestat/histogram.hpp
    VERBATIM)
  get_filename_component(hip_bin "${HIPCC}" DIRECTORY)
  find_library(HIP_RUNTIME amdhip64 HINTS "${hip_bin}/../lib" REQUIRED)
  target_sources(tracestat PRIVATE "${PROJECT_BINARY_DIR}/device_gpu.o")
  target_link_libraries(tracestat PUBLIC "${HIP_RUNTIME}")
elseif(TRACESTAT_KERNEL AND NVCC)
  message(STATUS "Compiling the kernel with ${NVCC}")
  set(CMAKE_CUDA_COMPILER "${NVCC}")
  enable_language(CUDA)
  set_target_properties(tracestat PROPERTIES CUDA_ARCHITECTURES OFF)
  target_sources(tracestat PRIVATE src/device_gpu.cu)
else()
  message(STATUS "No kernel is compiled, so the GPU tests will be skipped")
  target_sources(tracestat PRIVATE src/device_none.cpp)
endif()

# Tests of the minting code. They are programs of their own, since no other test may link it.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
file(GLOB device_tests CONFIGURE_DEPENDS test_*.c)
if(NOT LOADLINE_WITH_KERNELS)
  list(FILTER device_tests EXCLUDE REGEX "/test_gpu\\.c$")
endif()
foreach(source IN LISTS device_tests)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE ll_mint ll_test_support)
  add_test(NAME device/${name} COMMAND ${name})
  set_tests_properties(device/${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# One library stands in for the driver, NVML and cuBLASLt. The end-to-end tests link it under their three names.
add_library(fake_nvidia MODULE fake_nvidia.c)
set_target_properties(fake_nvidia PROPERTIES C_VISIBILITY_PRESET default)

# The two programs as a build without nvcc makes them. They cost only a link, which fails if they reach for a kernel.
ll_measuring_program(probe_without_kernels ll_probe_commands)
ll_measuring_program(load_without_kernels ll_load_commands)

# loadline-load with the CPU reference in place of the layer's kernels.
set(own_kernels "${PROJECT_SOURCE_DIR}/cli/load/own_kernels.c")
add_executable(load_without_gpu fake_kernels.c ${own_kernels})
target_link_libraries(load_without_gpu PRIVATE ll_load_commands ll_cli_mint)
if(NOT LOADLINE_WITH_KERNELS)
  return()
endif()

target_compile_definitions(fake_nvidia PRIVATE WITH_TOOLKIT)
target_include_directories(fake_nvidia SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} "${LOADLINE_CUBLASLT_HEADERS}")

# loadline-load for compute-sanitizer.
add_executable(load_exactly exact_memory.c ${own_kernels})
target_link_libraries(load_exactly PRIVATE ll_load_commands ll_cli_mint)
target_link_options(load_exactly PRIVATE LINKER:--wrap=ll_mlp_route,--wrap=ll_mlp_forward)

add_executable(bare_context ../bench/bare_context.c)
target_link_libraries(bare_context PRIVATE CUDA::cudart_static)
add_executable(layer_forward ../bench/layer_forward.c ../bench/read_memory.cu)
target_link_libraries(layer_forward PRIVATE ll_cli_mint)

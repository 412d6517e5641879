# Tests of the minting code. They are programs of their own, since no other test may link it.
file(GLOB device_tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS device_tests)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE ll_mint ll_test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_test(NAME device/${name} COMMAND ${name})
  set_tests_properties(device/${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# One library stands in for the driver, NVML and cuBLASLt. The end-to-end tests link it under their three names.
add_library(fake_nvidia MODULE fake_nvidia.c)
target_include_directories(fake_nvidia SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} "${LOADLINE_CUBLASLT_HEADERS}")
set_target_properties(fake_nvidia PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(bare_context ../bench/bare_context.c)
target_include_directories(bare_context SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(bare_context PRIVATE CUDA::cudart_static)
set_target_properties(bare_context PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# loadline-load with the CPU reference in place of the layer's kernels, for all of that command that is not a kernel.
file(GLOB load_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cli/load/*.c")
add_executable(load_without_gpu fake_kernels.c ${load_sources})
target_link_libraries(load_without_gpu PRIVATE ll_cli_mint)

add_executable(layer_forward ../bench/layer_forward.c ../bench/read_memory.cu)
target_link_libraries(layer_forward PRIVATE ll_cli_mint)
set_target_properties(load_without_gpu layer_forward PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

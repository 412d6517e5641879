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

# Two more builds of loadline-load: with the CPU reference in place of the layer's kernels, and for compute-sanitizer.
file(GLOB load_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cli/load/*.c")
add_library(ll_load OBJECT ${load_sources})
target_link_libraries(ll_load PUBLIC ll_cli_mint)
add_executable(load_without_gpu fake_kernels.c)
add_executable(load_exactly exact_memory.c)
target_link_libraries(load_without_gpu PRIVATE ll_load)
target_link_libraries(load_exactly PRIVATE ll_load)
target_link_options(load_exactly PRIVATE LINKER:--wrap=ll_mlp_route,--wrap=ll_mlp_forward)

add_executable(layer_forward ../bench/layer_forward.c ../bench/read_memory.cu)
target_link_libraries(layer_forward PRIVATE ll_cli_mint)
set_target_properties(load_without_gpu load_exactly layer_forward PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                                             "${CMAKE_CURRENT_BINARY_DIR}")

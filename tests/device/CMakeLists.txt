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

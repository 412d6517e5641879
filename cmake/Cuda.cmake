# loadline-probe and loadline-load: each one file that needs only the C library. The driver, NVML and cuBLASLt are opened
# at run time.
if(NOT LOADLINE_CUDA)
  return()
endif()
if(CMAKE_CROSSCOMPILING)
  message(STATUS "This is a cross build: the CUDA programs are left out")
  return()
endif()

find_package(CUDAToolkit 12.9 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No nvcc 12.9 or later: the CUDA programs are left out")
  return()
endif()
find_path(LOADLINE_CUBLASLT_HEADERS cublasLt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
set(missing "")
if(NOT LOADLINE_CUBLASLT_HEADERS)
  list(APPEND missing cublasLt.h)
endif()
set(archive_names jansson crypto pcre2-8 yaml zstd lz4)
foreach(name IN LISTS archive_names)
  find_library(LOADLINE_STATIC_${name} lib${name}.a)
  if(NOT LOADLINE_STATIC_${name})
    list(APPEND missing lib${name}.a)
  endif()
  list(APPEND static_libraries "${LOADLINE_STATIC_${name}}")
endforeach()
if(missing)
  message(WARNING "nvcc is here, but the CUDA programs are left out for lack of: ${missing}")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()

# Machine code for all that this nvcc knows from sm_75 to sm_121. The first and the last also keep their PTX, which the
# driver compiles for a device that is missing from the list or comes after it.
function(ll_every_architecture out)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" listed "${listing}")
  list(REMOVE_DUPLICATES listed)
  list(SORT listed COMPARE NATURAL)
  foreach(number IN LISTS listed)
    if(number GREATER_EQUAL 75 AND number LESS_EQUAL 121)
      list(APPEND chosen ${number}-real)
    endif()
  endforeach()
  list(TRANSFORM chosen REPLACE "-real" "" AT 0 -1)
  set(${out} ${chosen} PARENT_SCOPE)
endfunction()

if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  ll_every_architecture(CMAKE_CUDA_ARCHITECTURES)
  if(LOADLINE_SANITIZE OR LOADLINE_FUZZ) # these check the host's code, so one PTX will do
    list(GET CMAKE_CUDA_ARCHITECTURES 0 oldest)
    set(CMAKE_CUDA_ARCHITECTURES ${oldest}-virtual)
  endif()
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
message(STATUS "The CUDA programs are built for: ${CMAKE_CUDA_ARCHITECTURES}")

ll_library(ll_kernels FOLDERS kernels LINKS CUDA::cudart_static)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cu)
target_sources(ll_kernels PRIVATE ${kernel_sources})
# Without these the launchers would need the C++ library.
target_compile_options(ll_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-exceptions,-fno-threadsafe-statics>")
target_compile_options(ll_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--threads=0>") # architectures in parallel
# The reference decodes billions of weights.
set_source_files_properties(kernels/matrix.c kernels/numbers.c PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")

ll_library(ll_mint FOLDERS probes/mint DATA probes/mint/data LINKS ll_kernels ll_probes ${LOADLINE_STATIC_zstd}
           ${LOADLINE_STATIC_lz4} ${CMAKE_DL_LIBS})
target_include_directories(ll_mint SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} "${LOADLINE_CUBLASLT_HEADERS}")

ll_library(ll_cli_mint FOLDERS cli/mint LINKS ll_cli_common ll_mint)

# The archives are named as files, so that they do not bring the shared libraries that `loadline` links them with.
set(archives ll_cli_mint ll_cli_common ll_mint ll_kernels ll_probes ll_rules ll_receipts ll_base)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)
foreach(name probe load)
  file(GLOB sources CONFIGURE_DEPENDS cli/${name}/*.c)
  add_executable(loadline-${name} ${sources})
  add_dependencies(loadline-${name} ${archives})
  target_include_directories(loadline-${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(loadline-${name} PRIVATE ${archive_files} ${static_libraries} CUDA::cudart_static Threads::Threads m
                        ${CMAKE_DL_LIBS})
  target_link_options(loadline-${name} PRIVATE -static-libgcc)
endforeach()

# Install.cmake gathers the licences of these.
set(statically_linked ${archive_names} cudart)
get_target_property(LOADLINE_STATIC_cudart CUDA::cudart_static IMPORTED_LOCATION)

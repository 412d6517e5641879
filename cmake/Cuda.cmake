# loadline-probe and loadline-load: each one file that needs only the C library. The driver, NVML and cuBLASLt are opened
# at run time. They get our kernels where nvcc is found; without them the programs do all the rest.
set(missing "")
set(archive_names jansson crypto pcre2-8 yaml zstd lz4)
if("z" IN_LIST libcrypto_STATIC_LIBRARIES) # as on Debian 13
  list(APPEND archive_names z)
endif()
foreach(name IN LISTS archive_names)
  find_library(LOADLINE_STATIC_${name} lib${name}.a)
  if(NOT LOADLINE_STATIC_${name})
    list(APPEND missing lib${name}.a)
  endif()
  list(APPEND static_libraries "${LOADLINE_STATIC_${name}}")
endforeach()
if(missing)
  message(WARNING "loadline-probe and loadline-load are left out for lack of: ${missing}")
  return()
endif()

include(cmake/Kernels.cmake)
ll_library(ll_kernels FOLDERS kernels)
# The reference decodes billions of weights.
set_source_files_properties(kernels/matrix.c kernels/numbers.c PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")

ll_library(ll_mint FOLDERS probes/mint DATA probes/mint/data LINKS ll_kernels ll_probes ${LOADLINE_STATIC_zstd}
           ${LOADLINE_STATIC_lz4} ${CMAKE_DL_LIBS})
ll_embed_listing(ll_mint "${PROJECT_SOURCE_DIR}/probes/mint/data" rehearsal)
ll_library(ll_cli_mint FOLDERS cli/mint LINKS ll_cli_common ll_mint)
foreach(name probe load)
  file(GLOB sources CONFIGURE_DEPENDS cli/${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/(own_kernels|products)\\.c$") # see cli/mint/with_kernels.h
  add_library(ll_${name}_commands OBJECT ${sources})
  target_link_libraries(ll_${name}_commands PRIVATE ll_cli_mint)
endforeach()

# A program of one of those two sets of objects. The archives are named as files, so that they do not bring the shared
# libraries that `loadline` links them with.
function(ll_measuring_program name objects)
  set(archives ll_cli_mint ll_cli_common ll_deploy ll_mint ll_kernels ll_probes ll_rules ll_receipts ll_base)
  list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)
  add_executable(${name} $<TARGET_OBJECTS:${objects}>)
  add_dependencies(${name} ${archives})
  target_include_directories(${name} SYSTEM PRIVATE $<TARGET_PROPERTY:ll_cli_mint,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${name} PRIVATE ${archive_files} ${static_libraries} Threads::Threads m ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE -static-libgcc)
endfunction()
ll_measuring_program(loadline-probe ll_probe_commands)
ll_measuring_program(loadline-load ll_load_commands)
set(statically_linked ${archive_names}) # Notices.cmake gathers their licences

if(NOT LOADLINE_WITH_KERNELS)
  set_source_files_properties(probes/mint/cublas.c PROPERTIES HEADER_FILE_ONLY ON)
  return()
endif()

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cu)
target_sources(ll_kernels PRIVATE ${kernel_sources})
target_link_libraries(ll_kernels PUBLIC CUDA::cudart_static)
# Without these the launchers would need the C++ library.
target_compile_options(ll_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fno-exceptions,-fno-threadsafe-statics>")
target_compile_options(ll_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--threads=0>") # architectures in parallel
target_include_directories(ll_mint SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} "${LOADLINE_CUBLASLT_HEADERS}")

target_sources(loadline-probe PRIVATE cli/probe/products.c)
target_sources(loadline-load PRIVATE cli/load/own_kernels.c)
target_link_libraries(loadline-probe PRIVATE CUDA::cudart_static)
target_link_libraries(loadline-load PRIVATE CUDA::cudart_static)
list(APPEND statically_linked cudart)
get_target_property(LOADLINE_STATIC_cudart CUDA::cudart_static IMPORTED_LOCATION)

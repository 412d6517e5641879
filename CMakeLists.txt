cmake_minimum_required(VERSION 3.22)
project(loadline VERSION 0.2.0 LANGUAGES NONE)
include(cmake/Dependencies.cmake)

option(BUILD_TESTING "Build the tests, where cmocka and Python are found" ON)
option(LOADLINE_CUDA "Build our kernels into loadline-probe and loadline-load, where nvcc is found" ON)
option(LOADLINE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LOADLINE_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(LOADLINE_FUZZ "Link the targets in tests/fuzz with libFuzzer; needs clang" OFF)
option(LOADLINE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")

set(warnings -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 12)
  list(APPEND warnings -Wno-missing-field-initializers) # it warns wrongly of a designated initializer that holds another
endif()
if(LOADLINE_WERROR)
  list(APPEND warnings -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${warnings};-fstack-protector-strong>")
add_compile_definitions(_GNU_SOURCE "LL_VERSION=\"${PROJECT_VERSION}\"")
add_link_options(LINKER:--as-needed,-z,relro,-z,now)
include_directories("${PROJECT_SOURCE_DIR}")
if(LOADLINE_FUZZ)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
  add_compile_definitions(__SANITIZE_ADDRESS__) # as gcc does
endif()
if(LOADLINE_SANITIZE OR LOADLINE_FUZZ)
  set(sanitizers -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitizers};-O1;-g1;-fno-omit-frame-pointer>")
  add_link_options(${sanitizers})
endif()
if(LOADLINE_SANITIZE_THREADS)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-fsanitize=thread;-O1;-g1>")
  add_link_options(-fsanitize=thread)
endif()

include(cmake/Embed.cmake)

# A static library of the sources in FOLDERS, with the files of DATA embedded.
function(ll_library name)
  cmake_parse_arguments(ARG "" "DATA" "FOLDERS;LINKS" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARG_LINKS})
  if(ARG_DATA)
    ll_embed(${name} "${PROJECT_SOURCE_DIR}/${ARG_DATA}")
  endif()
endfunction()

ll_library(ll_base FOLDERS base LINKS PkgConfig::libcrypto Threads::Threads m ${CMAKE_DL_LIBS})
ll_library(ll_receipts FOLDERS receipts LINKS ll_base PkgConfig::jansson PkgConfig::libcrypto)
ll_library(ll_rules FOLDERS rules rules/common rules/model rules/engine rules/engine/* DATA rules/data
           LINKS ll_receipts PkgConfig::libpcre2-8)
# It reads the rules, so they cannot link it: a forecast is never an input to a standing.
ll_library(ll_forecast FOLDERS rules/forecast DATA rules/forecast/data LINKS ll_rules)
ll_library(ll_ledger FOLDERS ledger LINKS ll_receipts PkgConfig::sqlite3 PkgConfig::libzstd)
ll_library(ll_probes FOLDERS probes probes/checkpoint probes/log probes/runtime probes/smi DATA probes/data
           LINKS ll_receipts PkgConfig::libpcre2-8)
# It is opened at run time, so only its headers are needed.
target_include_directories(ll_probes SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})

# All that decides a standing: the rules, the record types, the reading of flags and the choice of evidence. A check
# takes in facts and bundles through core/records; the rest of that folder, like core/json, decides nothing.
file(GLOB_RECURSE rule_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" rules/* receipts/* deploy/* core/*)
list(FILTER rule_files EXCLUDE REGEX "^core/(fix|json|records)/")
list(APPEND rule_files core/records/facts.c core/records/import.c)
add_custom_command(
  OUTPUT embedded/rules_digest.c
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${rule_files}" -DOUTPUT=embedded/rules_digest.c
          -P "${PROJECT_SOURCE_DIR}/cmake/RulesDigest.cmake"
  DEPENDS ${rule_files} cmake/RulesDigest.cmake
  VERBATIM)
target_sources(ll_rules PRIVATE embedded/rules_digest.c)

ll_library(ll_deploy FOLDERS deploy DATA deploy/data LINKS ll_rules ll_probes PkgConfig::yaml-0.1)
ll_library(ll_core FOLDERS core core/fix core/json core/records LINKS ll_deploy ll_ledger ll_forecast)

# libloadline.so, with the Python package around it, so that PYTHONPATH=BUILD/python imports it.
file(GLOB api_sources CONFIGURE_DEPENDS core/api/*.c)
add_library(ll_api OBJECT ${api_sources})
target_link_libraries(ll_api PUBLIC ll_core)
add_library(loadline-shared SHARED)
target_link_libraries(loadline-shared PRIVATE ll_api)
target_link_options(loadline-shared PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(loadline-shared PROPERTIES OUTPUT_NAME loadline
                                                 LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/python/loadline")
file(GLOB python_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" python/loadline/*.py)
foreach(name IN LISTS python_files)
  configure_file(${name} ${name} COPYONLY)
endforeach()

ll_library(ll_cli_common FOLDERS cli/common LINKS ll_deploy)
ll_library(ll_cli FOLDERS cli cli/gate cli/trail cli/views cli/witness DATA cli/data LINKS ll_cli_common ll_core)
file(GLOB commands CONFIGURE_DEPENDS cli/commands/*.c)
add_executable(loadline ${commands})
target_link_libraries(loadline PRIVATE ll_cli)

include(cmake/Cuda.cmake)
set(programs loadline)
if(TARGET loadline-load)
  list(APPEND programs loadline-probe loadline-load)
  # As an object, since an archive would be searched before the static libraries that need it.
  target_sources(loadline-probe PRIVATE base/glibc/c23.c)
  target_sources(loadline-load PRIVATE base/glibc/c23.c)
endif()
add_custom_target(programs ALL DEPENDS ${programs})
include(cmake/Notices.cmake)
if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
  include(cmake/Package.cmake)
endif()

add_executable(forecast-error tools/forecast_error.c)
target_link_libraries(forecast-error PRIVATE ll_forecast)
set_target_properties(forecast-error PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tools")

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

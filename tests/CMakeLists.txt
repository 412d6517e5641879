pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
find_package(Python3 3.10 COMPONENTS Interpreter)
find_file(LOADLINE_GERMAN_LOCALE de_DE PATHS /usr/share/i18n/locales NO_CMAKE_FIND_ROOT_PATH)
if(NOT cmocka_FOUND OR NOT Python3_FOUND OR NOT LOADLINE_GERMAN_LOCALE)
  message(STATUS "The tests need cmocka, Python 3.10 or later and the sources of glibc's locales, and are left out")
  return()
endif()

# Each unit/test_*.c is a program; the other sources there are shared by all of them.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM unit_support ${unit_tests})
add_library(ll_test_support STATIC ${unit_support})
target_link_libraries(ll_test_support PUBLIC ll_cli_common ll_ledger PkgConfig::cmocka)
target_compile_definitions(ll_test_support PUBLIC "LL_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

add_custom_target(unit-tests)
foreach(source IN LISTS unit_tests)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE ll_test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_dependencies(unit-tests ${name})
  add_test(NAME unit/${name} COMMAND ${name})
endforeach()
target_link_libraries(test_forecast PRIVATE ll_forecast)
target_link_libraries(test_law_files PRIVATE ll_forecast)

# A locale with a decimal comma, which few machines have installed.
set(locales "${CMAKE_CURRENT_BINARY_DIR}/locales")
file(MAKE_DIRECTORY "${locales}")
add_custom_command(OUTPUT "${locales}/de_DE/LC_NUMERIC" COMMAND localedef -i de_DE -f ISO-8859-1 "${locales}/de_DE" VERBATIM)
target_sources(test_api PRIVATE "${locales}/de_DE/LC_NUMERIC")
target_compile_definitions(test_api PRIVATE "LL_LOCALES=\"${locales}\"")
target_link_libraries(test_api PRIVATE ll_api)

# The main job, in a form that an emulator can run.
add_test(NAME example/check COMMAND loadline check --file "${PROJECT_SOURCE_DIR}/examples/glm-5.3-on-gb10/deployments.yaml"
                                    --fail-on refusal)
set_tests_properties(example/check PROPERTIES ENVIRONMENT
                     "LOADLINE_LEDGER=${CMAKE_CURRENT_BINARY_DIR}/example/ledger;XDG_CONFIG_HOME=${CMAKE_CURRENT_BINARY_DIR}/example")

add_subdirectory(fuzz)
if(CMAKE_CROSSCOMPILING) # the rest start the programs themselves
  return()
endif()

file(GLOB end_to_end CONFIGURE_DEPENDS e2e/test_*.py)
foreach(source IN LISTS end_to_end)
  cmake_path(GET source STEM name)
  add_test(NAME e2e/${name} COMMAND Python3::Interpreter -B -m unittest -v ${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/e2e")
  set_tests_properties(e2e/${name} PROPERTIES ENVIRONMENT "LOADLINE_BIN=${CMAKE_BINARY_DIR}/bin" TIMEOUT 600)
  # A test that never asks about sanitizers checks all the same under them, so `./dev test` runs it only there.
  file(STRINGS "${source}" asks REGEX "needs_release|sanitize")
  if(NOT asks AND NOT name MATCHES "^test_(docs|released)$")
    set_tests_properties(e2e/${name} PROPERTIES LABELS whole-when-sanitized)
  endif()
endforeach()

# `loadline` with one more engine. The linker takes this table, and so never looks for the one in ll_rules.
add_executable(loadline-toy toy_engine/engines.c toy_engine/toy.c $<TARGET_OBJECTS:loadline>)
target_link_libraries(loadline-toy PRIVATE ll_cli)
set_target_properties(loadline-toy PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# For the tests and the benchmark of large, shared and failing ledgers.
add_executable(make_records bench/make_records.c)
target_link_libraries(make_records PRIVATE ll_receipts)
add_executable(threads bench/threads.c)
target_link_libraries(threads PRIVATE ll_api)
add_library(faults MODULE e2e/faults.c)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(faults PRIVATE -fno-sanitize=all)
target_link_options(faults PRIVATE -fno-sanitize=all)
set_target_properties(faults PROPERTIES C_VISIBILITY_PRESET default)
set_target_properties(make_records threads faults PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
                                                     LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

if(TARGET ll_mint)
  add_subdirectory(device)
endif()

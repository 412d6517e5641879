# What `cmake --install` puts in place. The docs keep the source's layout, so that their links hold.
include(GNUInstallDirs)

set(programs loadline)
if(TARGET loadline-probe)
  list(APPEND programs loadline-probe loadline-load)
endif()
install(TARGETS ${programs})
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN ".*" EXCLUDE PATTERN __pycache__ EXCLUDE)

install(FILES cli/data/completion.zsh DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" RENAME _loadline)
foreach(program IN LISTS programs)
  install(FILES cli/data/completion.bash DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions"
          RENAME ${program})
endforeach()

add_custom_target(programs ALL DEPENDS ${programs})

# Each program writes its own manual pages, from its table of commands.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "No CMAKE_CROSSCOMPILING_EMULATOR can run the programs: the manual pages are left out")
else()
  foreach(program IN LISTS programs)
    set(folder "${CMAKE_BINARY_DIR}/man/${program}")
    add_custom_command(
      OUTPUT "${folder}/${program}.1"
      COMMAND "${CMAKE_COMMAND}" -E rm -rf "${folder}"
      COMMAND ${program} --manual "${folder}"
      DEPENDS ${program}
      VERBATIM)
    target_sources(programs PRIVATE "${folder}/${program}.1")
    install(DIRECTORY "${folder}/" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  endforeach()
endif()

# The licence of an archive: that of the Debian package that holds it, else NVIDIA's in a toolkit from its installer or PyPI.
function(ll_find_notice out name archive)
  file(REAL_PATH "${archive}" archive)
  if(CMAKE_SYSROOT) # whose packages have the same names as the host's
    set(archive "*/lib${name}.a")
  endif()
  execute_process(COMMAND dpkg-query --search "${archive}" OUTPUT_VARIABLE owner ERROR_QUIET)
  set(candidates "")
  if(owner MATCHES "^([^:, ]+)")
    list(APPEND candidates "${CMAKE_SYSROOT}/usr/share/doc/${CMAKE_MATCH_1}/copyright")
  endif()
  if(name STREQUAL "cudart")
    list(APPEND candidates "${CUDAToolkit_BIN_DIR}/../EULA.txt"
         "${CUDAToolkit_BIN_DIR}/../*/nvidia_cuda_runtime*.dist-info/licenses/License.txt"
         "${CUDAToolkit_BIN_DIR}/../../../nvidia_cuda_runtime*.dist-info/licenses/License.txt")
  endif()
  foreach(candidate IN LISTS candidates)
    file(GLOB found "${candidate}")
    if(found)
      list(GET found 0 found)
      file(REAL_PATH "${found}" found)
      set(${out} "${found}" CACHE FILEPATH "The licence of ${archive}")
      return()
    endif()
  endforeach()
endfunction()

# The CUDA programs hold other people's code, whose notices must travel with them.
set(missing_notices "")
foreach(name IN LISTS statically_linked)
  if(NOT LOADLINE_NOTICE_${name})
    ll_find_notice(LOADLINE_NOTICE_${name} ${name} "${LOADLINE_STATIC_${name}}")
  endif()
  if(LOADLINE_NOTICE_${name})
    install(FILES "${LOADLINE_NOTICE_${name}}" DESTINATION "${CMAKE_INSTALL_DOCDIR}/notices" RENAME lib${name}.txt)
  else()
    list(APPEND missing_notices -DLOADLINE_NOTICE_${name}=FILE)
  endif()
endforeach()
if(missing_notices)
  list(JOIN missing_notices " " missing_notices)
  message(STATUS "Some licences were not found. To install them, or to make a package, give ${missing_notices}")
endif()

# What `cmake --install` puts in place. The docs keep the source's layout, so that their links hold.
include(GNUInstallDirs)

install(TARGETS ${programs})
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN ".*" EXCLUDE PATTERN __pycache__ EXCLUDE)

install(FILES cli/data/completion.zsh DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" RENAME _loadline)
foreach(program IN LISTS programs)
  install(FILES cli/data/completion.bash DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions"
          RENAME ${program})
endforeach()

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

ll_install_notices("${CMAKE_INSTALL_DOCDIR}/notices" ${statically_linked})

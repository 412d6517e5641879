# Run by CPack on the installed tree, before it is packed.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
if(CPACK_LOADLINE_MISSING_NOTICES)
  message(FATAL_ERROR "A package must hold the licences of what is linked statically. Configure with "
                      "${CPACK_LOADLINE_MISSING_NOTICES}, or with -DLOADLINE_CUDA=OFF")
endif()

# Whoever makes the package maintains it, and is named as for Debian's own tools.
if(DEFINED ENV{DEBFULLNAME})
  set(CPACK_PACKAGE_CONTACT "$ENV{DEBFULLNAME}")
endif()
if(DEFINED ENV{DEBEMAIL})
  string(APPEND CPACK_PACKAGE_CONTACT " <$ENV{DEBEMAIL}>")
endif()

set(share "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share")
set(doc "${share}/doc/loadline")
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")

file(RENAME "${doc}/LICENSE" "${doc}/copyright")
if(EXISTS "${doc}/notices")
  file(APPEND "${doc}/copyright"
       "\nloadline-probe and loadline-load also hold statically linked libraries, among\n"
       "them NVIDIA's CUDA runtime, which is not free software. Their licences are in\n"
       "/usr/share/doc/loadline/notices/.\n")
  file(WRITE "${share}/lintian/overrides/loadline" "# Each is one file that can be copied to a GPU host.\n"
                                                   "loadline: embedded-library * [usr/bin/loadline-*]\n")
endif()

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE "${doc}/changelog" "loadline (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
                              "  * Loadline ${CPACK_PACKAGE_VERSION}. Its history is in its git repository.\n\n"
                              " -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")
file(GLOB pages "${share}/man/man1/*.1")
execute_process(COMMAND gzip -9n "${doc}/changelog" ${pages} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}" COMMAND_ERROR_IS_FATAL ANY) # whatever the umask

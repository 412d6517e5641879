# The Debian package. PackageTree.cmake makes the installed tree follow Debian's policy.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/PackageTree.cmake")
set(CPACK_LOADLINE_MISSING_NOTICES "${missing_notices}")

set(CPACK_PACKAGE_CONTACT "The Loadline authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "evidence ledger and admission rules for LLM deployments")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Loadline says whether a checkpoint may be served by a runtime on a topology
of GPUs, and how that is known. It reads the checkpoint's headers, applies
the engine's own laws, keeps signed evidence in a ledger, and prints a
standing with the command that settles the rest.")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# dpkg-shlibdeps finds what is linked. It cannot see what is opened or run later, which is named here.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, git, libcurl4 | libcurl3-gnutls, libsqlite3-0 (>= ${oldest_sqlite})")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, man-db")

include(CPack)

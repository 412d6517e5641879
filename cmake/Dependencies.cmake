# Finds the compiler and the libraries. All that is missing is named in one error, since it may be read through pip.
include(CheckLanguage)
check_language(C)
set(missing "")
if(NOT CMAKE_C_COMPILER)
  unset(CMAKE_C_COMPILER CACHE)
  list(APPEND missing "a C compiler")
else()
  enable_language(C)
  find_package(Threads REQUIRED)
endif()

set(oldest_sqlite 3.37) # for STRICT tables
find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  list(APPEND missing pkg-config)
else()
  foreach(package jansson libcrypto libpcre2-8 libzstd libcurl yaml-0.1 sqlite3>=${oldest_sqlite})
    string(REGEX REPLACE ">=.*" "" name ${package})
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${package})
    if(NOT ${name}_FOUND)
      list(APPEND missing ${package})
    endif()
  endforeach()
endif()

if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR
          " Loadline is built from C here, and this machine lacks: ${missing}\n"
          " On Debian or Ubuntu, run this and try again:\n"
          "   sudo apt-get install build-essential pkg-config libjansson-dev libssl-dev libsqlite3-dev libzstd-dev"
          " liblz4-dev libcurl4-openssl-dev libyaml-dev libpcre2-dev\n"
          " Elsewhere, install the development packages of the same libraries."
          " A wheel from `./dev wheel` needs none of them.")
endif()

if(LOADLINE_SYSROOT) # see Manylinux.cmake. Any other build opens the system's libcurl at run time
  add_compile_definitions(LL_STATIC_CURL)
  string(PREPEND CMAKE_C_STANDARD_LIBRARIES "-lcurl -lssl -lcrypto ")
endif()

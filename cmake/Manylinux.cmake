# A toolchain file for the wheels. LOADLINE_SYSROOT, which `./dev wheel` makes, holds glibc 2.28 and a static archive of
# every other library, so what is built needs only the C library. LOADLINE_MACHINE is x86_64 or aarch64.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LOADLINE_SYSROOT LOADLINE_MACHINE)
set(CMAKE_SYSROOT "${LOADLINE_SYSROOT}")
set(CMAKE_LIBRARY_ARCHITECTURE ${LOADLINE_MACHINE}-linux-gnu)
set(CMAKE_C_COMPILER ${CMAKE_LIBRARY_ARCHITECTURE}-gcc)
if(NOT LOADLINE_MACHINE STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${LOADLINE_MACHINE})
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${LOADLINE_MACHINE}-static -L "${CMAKE_SYSROOT}"
      -E LD_LIBRARY_PATH=/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}) # where the unit tests find cmocka
endif()

# Debian's cross compilers look in their own glibc before the sysroot's, unless they are told otherwise.
set(CMAKE_C_FLAGS_INIT "-isystem =/usr/include -B\"${CMAKE_SYSROOT}/usr/lib64\"")
set(CMAKE_C_STANDARD_LIBRARIES_INIT "-lpthread -ldl -lm -lrt") # which the archives expect of libc

set(ENV{PKG_CONFIG_SYSROOT_DIR} "${CMAKE_SYSROOT}")
set(ENV{PKG_CONFIG_LIBDIR} "${CMAKE_SYSROOT}/usr/lib/pkgconfig:${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pkgconfig")
unset(ENV{PKG_CONFIG_PATH})

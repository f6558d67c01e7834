# conda-forge's GCC with the C library of 2018, so that what it builds runs on any Linux since. SAMEBIT_MANYLINUX
# is x86_64 or aarch64. The compiler must be on the PATH, where `./dev wheels` puts it.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SAMEBIT_MANYLINUX)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${SAMEBIT_MANYLINUX})
set(CMAKE_C_COMPILER ${SAMEBIT_MANYLINUX}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${SAMEBIT_MANYLINUX}-conda-linux-gnu-g++)
set(SAMEBIT_OWN_SYSROOT ON)

# An old system's C++ library is too old, so each binary has its own, which it keeps to itself.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,--as-needed")
endforeach()

set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

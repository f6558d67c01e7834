# Zig's Clang, which carries the headers of macOS. It shows on Linux that the runtime compiles and links there.
# On a Mac, use the preset `runtime` instead.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_CXX_COMPILER zig c++ -target aarch64-macos.13.0)
set(CMAKE_INSTALL_NAME_TOOL true)
set(SAMEBIT_OWN_SYSROOT ON)

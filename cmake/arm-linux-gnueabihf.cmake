# Debian's cross compiler for 32-bit Arm. VFPv4, which the Cortex-A7 and all later cores have, brings the fused
# multiply-add. Their 32-bit NEON flushes subnormals, so it is not used.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
set(CMAKE_CXX_FLAGS_INIT -mfpu=vfpv4)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -L /usr/arm-linux-gnueabihf)

# dpkg-shlibdeps would need the armhf packages. These are the versions that Debian 12's compiler links to.
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE armhf)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libgcc-s1, libgomp1 (>= 12), libstdc++6 (>= 12)")

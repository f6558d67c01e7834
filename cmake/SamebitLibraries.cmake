# The two libraries that a device needs. libsamebit.a has the C and the C++ API.
samebit_library(samebit_runtime kernels runtime gpu)
add_library(samebit::samebit ALIAS samebit_runtime)
target_include_directories(samebit_runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_link_libraries(samebit_runtime PRIVATE $<BUILD_INTERFACE:${thread_library}>)

# What a program needs along with it, even one in C. GCC's OpenMP runtime is named outright, so that Clang can
# link it too.
if(NOT thread_library)
  set(needs "")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(needs -lgomp)
else()
  set(needs -fopenmp)
endif()
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE loader)
if(APPLE OR ANDROID OR EMSCRIPTEN)
  list(APPEND needs -lc++ ${loader})
else()
  list(APPEND needs -lstdc++ -lm ${loader} -pthread)
endif()
set(links ${needs})
if(SAMEBIT_MANYLINUX)  # Naming the C++ library would bring in the shared one.
  list(TRANSFORM links REPLACE ".*stdc.*" "$<INSTALL_INTERFACE:\\0>")
endif()
target_link_libraries(samebit_runtime INTERFACE ${links})
set_target_properties(samebit_runtime PROPERTIES SAMEBIT_NEEDS "${needs}")

set_target_properties(samebit_runtime PROPERTIES OUTPUT_NAME samebit ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(EMSCRIPTEN)
  return()
endif()

# libsamebit.so is linked from the same objects, and exports only the C API, whose ABI is stable.
get_target_property(objects samebit_runtime SOURCES)
add_library(samebit_shared SHARED ${objects})
add_library(samebit::shared ALIAS samebit_shared)
target_include_directories(samebit_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_link_libraries(samebit_shared PRIVATE samebit_runtime)
set(exports ${PROJECT_SOURCE_DIR}/runtime/c_api/exports.map)
# With -Ofast or -ffast-math among the user's flags, loading the library would make the host flush subnormals.
target_link_options(samebit_shared PRIVATE -O2 -fno-fast-math -fno-unsafe-math-optimizations)
if(APPLE)
  target_link_options(samebit_shared PRIVATE LINKER:-dead_strip)
else()
  target_link_options(samebit_shared PRIVATE LINKER:--version-script=${exports},--gc-sections,--as-needed,-O2)
endif()
if(WIN32)
  # samebit.dll carries GCC's runtimes, and so needs no DLL but Windows's own.
  target_link_options(samebit_shared PRIVATE -static)
  set_target_properties(samebit_shared PROPERTIES PREFIX "")
elseif(NOT APPLE)
  # dlclose would also unload the code that the pool's threads still wait in.
  target_link_options(samebit_shared PRIVATE LINKER:-z,nodelete)
endif()

# lld and gold keep one copy of equal functions. lld also does not pad the file to the largest page size, which
# on aarch64 is 64 kB. A cross compiler finds it only in a folder that it is given.
if(LINUX AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT SAMEBIT_MANYLINUX)
  include(CheckLinkerFlag)
  find_program(SAMEBIT_LLD ld.lld NO_CMAKE_FIND_ROOT_PATH)
  if(SAMEBIT_LLD AND NOT CMAKE_CXX_FLAGS MATCHES -flto)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/linker)
    file(CREATE_LINK ${SAMEBIT_LLD} ${PROJECT_BINARY_DIR}/linker/ld.lld SYMBOLIC)
    set(linker -B${PROJECT_BINARY_DIR}/linker -fuse-ld=lld LINKER:--icf=all)
    check_linker_flag(CXX "${linker}" SAMEBIT_HAS_LLD)
  endif()
  if(NOT SAMEBIT_HAS_LLD)
    set(linker -fuse-ld=gold LINKER:--icf=all)
    check_linker_flag(CXX "${linker}" SAMEBIT_HAS_GOLD)
  endif()
  if(SAMEBIT_HAS_LLD OR SAMEBIT_HAS_GOLD)
    target_link_options(samebit_shared PRIVATE ${linker})
  endif()
endif()
set_target_properties(samebit_shared PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT SAMEBIT_INSTALL)
  set_target_properties(samebit_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set_target_properties(samebit_shared PROPERTIES OUTPUT_NAME samebit
                      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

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
list(APPEND needs -lstdc++ -lm -ldl -pthread)
target_link_libraries(samebit_runtime INTERFACE ${needs})
set_target_properties(samebit_runtime PROPERTIES SAMEBIT_NEEDS "${needs}")

# libsamebit.so is linked from the same objects, and exports only the C API, whose ABI is stable.
get_target_property(objects samebit_runtime SOURCES)
add_library(samebit_shared SHARED ${objects})
add_library(samebit::shared ALIAS samebit_shared)
target_include_directories(samebit_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_link_libraries(samebit_shared PRIVATE samebit_runtime)
set(exports ${PROJECT_SOURCE_DIR}/runtime/c_api/exports.map)
target_link_options(samebit_shared PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--as-needed,-O2
  # dlclose would also unload OpenMP's runtime, under threads that still wait in it.
  LINKER:-z,nodelete
  # With -Ofast or -ffast-math among the user's flags, loading the library would make the host flush subnormals.
  -O2 -fno-fast-math -fno-unsafe-math-optimizations)
# gold keeps one copy of equal functions, and does not pad the file to the largest page size. On aarch64 that
# saves a twelfth of it.
include(CheckLinkerFlag)
check_linker_flag(CXX "-fuse-ld=gold;LINKER:--icf=all" SAMEBIT_HAS_GOLD)
if(SAMEBIT_HAS_GOLD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_link_options(samebit_shared PRIVATE -fuse-ld=gold LINKER:--icf=all)
endif()
set_target_properties(samebit_shared PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT SAMEBIT_INSTALL)
  set_target_properties(samebit_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set_target_properties(samebit_runtime samebit_shared PROPERTIES OUTPUT_NAME samebit
                      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

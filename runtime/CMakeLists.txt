find_package(OpenMP REQUIRED COMPONENTS CXX)
# Only the headers of FlatBuffers and xxHash and the host's flatc are used,
# so a cross-build needs no target packages.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_program(FLATC flatc REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS schema/*.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(OUTPUT ${generated}/${name}_generated.h
                     COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api -o ${generated} ${schema}
                     DEPENDS ${schemas})
  list(APPEND schema_headers ${generated}/${name}_generated.h)
endforeach()

# libsamebit.a has the C and the C++ API, and the kernels.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(samebit_runtime STATIC ${sources} ${schema_headers} $<TARGET_OBJECTS:samebit_kernels>)
add_library(samebit::samebit ALIAS samebit_runtime)
samebit_configure(samebit_runtime)
samebit_precompile(samebit_runtime)
target_include_directories(samebit_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(samebit_runtime SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>
                           $<BUILD_INTERFACE:${FLATBUFFERS_INCLUDE_DIR}>)
target_include_directories(samebit_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(samebit_runtime PRIVATE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>)
set_source_files_properties(c_api/version.cpp PROPERTIES COMPILE_DEFINITIONS SAMEBIT_VERSION="${PROJECT_VERSION}")

# What a program needs along with it, even one in C. GCC's OpenMP runtime is named outright, so that Clang can
# link it too.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(needs -lgomp)
else()
  set(needs -fopenmp)
endif()
list(APPEND needs -lstdc++ -lm -ldl -pthread)
target_link_libraries(samebit_runtime INTERFACE ${needs})
set_target_properties(samebit_runtime PROPERTIES SAMEBIT_NEEDS "${needs}")

# libsamebit.so is linked from the same objects, and exports only the C API, whose ABI is stable.
add_library(samebit_shared SHARED $<TARGET_OBJECTS:samebit_runtime>)
add_library(samebit::shared ALIAS samebit_shared)
target_include_directories(samebit_shared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(samebit_shared PRIVATE samebit_runtime)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map)
target_link_options(samebit_shared PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--as-needed
  # dlclose would also unload OpenMP's runtime, under threads that still wait in it.
  LINKER:-z,nodelete
  # With -Ofast or -ffast-math among the user's flags, loading the library would make the host flush subnormals.
  -O2 -fno-fast-math -fno-unsafe-math-optimizations)
set_target_properties(samebit_shared PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT SAMEBIT_INSTALL)
  set_target_properties(samebit_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set_target_properties(samebit_runtime samebit_shared PROPERTIES OUTPUT_NAME samebit
                      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# On boards the library has to be small. There, only the files that loop over tensors or weights are optimised
# for speed; the rest checks, plans and calls kernels.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  target_compile_options(samebit_runtime PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os> -ffunction-sections -fdata-sections)
  file(GLOB hot_sources CONFIGURE_DEPENDS cpu/executor.cpp format/header.cpp primitives/*.cpp)
  list(FILTER hot_sources EXCLUDE REGEX
       "/(branch|constants|evaluate|flops|infer|inputs|known_values|reshape|window)\\.cpp$")
  set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>
                              SKIP_PRECOMPILE_HEADERS ON)
endif()

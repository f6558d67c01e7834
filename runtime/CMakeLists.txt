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

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(samebit_runtime STATIC ${sources} ${schema_headers})
samebit_configure(samebit_runtime)
samebit_precompile(samebit_runtime)
target_include_directories(samebit_runtime PUBLIC include)
target_include_directories(samebit_runtime SYSTEM PUBLIC ${generated} ${FLATBUFFERS_INCLUDE_DIR})
target_include_directories(samebit_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(samebit_runtime PRIVATE samebit_kernels OpenMP::OpenMP_CXX)

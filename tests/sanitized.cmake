# What the sanitize preset leaves out, so that it builds in minutes.

# UBSan keeps the tiles of the vector kernels out of registers, and each unit then takes many minutes to compile.
# They get ASan alone, and AVX-512, whose masked loads ASan checks lane by lane, not even that. The scalar kernels
# are the same templates, and get everything.
file(GLOB vector_units ${PROJECT_SOURCE_DIR}/kernels/isa/*.cpp)
list(FILTER vector_units EXCLUDE REGEX "scalar[^/]*$")
set_property(SOURCE ${vector_units} DIRECTORY ../kernels APPEND PROPERTY COMPILE_OPTIONS
             -fno-sanitize=undefined -fno-sanitize-coverage=inline-8bit-counters,pc-table
             -fno-sanitize-address-use-after-scope -U_GLIBCXX_ASSERTIONS)
set_property(SOURCE ../kernels/isa/avx512.cpp DIRECTORY ../kernels APPEND PROPERTY COMPILE_OPTIONS
             -fno-sanitize=address -g0)

# A checked loop cannot be vectorised, which Clang warns of where a pragma asks for it.
set_property(SOURCE ../runtime/primitives/precision.cpp DIRECTORY ../runtime APPEND PROPERTY COMPILE_OPTIONS
             -Wno-pass-failed)

# Of the tools, only the parts that the unit tests and the fuzz targets reach.
if(NOT TARGET samebit_tools)
  find_package(nlohmann_json REQUIRED)
  find_package(JPEG REQUIRED)
  find_package(PNG REQUIRED)
  find_package(ZLIB REQUIRED)
  set(parts files/* inputs/* output/* commands/flags judge/*)
  list(TRANSFORM parts REPLACE ".+" "${PROJECT_SOURCE_DIR}/tools/\\0.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${parts})
  add_library(samebit_tools STATIC ${sources})
  samebit_configure(samebit_tools)
  samebit_optimize_lightly(samebit_tools)
  set_source_files_properties(../tools/files/plan_file.cpp ../tools/output/json.cpp PROPERTIES COMPILE_OPTIONS -O0)
  target_link_libraries(samebit_tools
    PUBLIC samebit_converter
    PRIVATE nlohmann_json::nlohmann_json JPEG::JPEG PNG::PNG ZLIB::ZLIB)
endif()

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(samebit_converter STATIC ${sources})
samebit_configure(samebit_converter)
samebit_precompile(samebit_converter)
samebit_optimize_lightly(samebit_converter)
target_include_directories(samebit_converter SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(samebit_converter PUBLIC samebit_runtime)

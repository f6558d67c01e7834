find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The whole command is a library, so that the Python package can carry it too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(samebit_tools STATIC ${sources})
samebit_configure(samebit_tools)
samebit_precompile(samebit_tools)
samebit_optimize_lightly(samebit_tools)
target_include_directories(samebit_tools SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(samebit_tools
  PUBLIC samebit_converter
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json JPEG::JPEG PNG::PNG ZLIB::ZLIB)

# These instantiate large header-only libraries, and run once per command.
set_source_files_properties(command_line.cpp files/plan_file.cpp output/json.cpp PROPERTIES COMPILE_OPTIONS -O0
                            SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_DEFINITIONS
                            SAMEBIT_VERSION="${PROJECT_VERSION}")

# The float64 evaluator and the comparisons pass over every element of every tensor.
file(GLOB hot_sources validate/float64/*.cpp validate/comparison.cpp judge/measures.cpp judge/parts.cpp
     judge/widen.cpp)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>
                            SKIP_PRECOMPILE_HEADERS ON)

# Files that the command carries, each as a string literal in embedded/NAME.inc.
foreach(path ../python/samebit/_reference.py validate/report/page.css validate/report/page.js)
  cmake_path(GET path FILENAME name)
  file(READ ${path} content)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
target_include_directories(samebit_tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(samebit main.cpp)
samebit_configure(samebit)
target_link_libraries(samebit PRIVATE samebit_tools)

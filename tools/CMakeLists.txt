find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
# Debian's CMake package of libzip does not load without libzip's programs.
find_library(ZIP_LIBRARY zip REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)
set(file_libraries JPEG::JPEG PNG::PNG ${ZIP_LIBRARY} ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY})

# Most of this runs once per command, and -O1 compiles in about half the time. -O0 is for the files that
# instantiate large header-only libraries, and -O2 for those that pass over every element of every tensor.
samebit_folder(runtime/platform/process INTO tools USES runtime/platform OPTIMIZE -O1)
samebit_folder(tools/text USES runtime/platform/process LINKS nlohmann_json::nlohmann_json OPTIMIZE -O1
               APART -O0 json.cpp)
samebit_folder(tools/io USES tools/text converter LINKS ${file_libraries} OPTIMIZE -O1
               APART -O0 json_file.cpp plan_file.cpp)
samebit_folder(tools/judge USES tools/text runtime/task OPTIMIZE -O1 APART -O2 measures.cpp parts.cpp widen.cpp)
# The unit tests and the fuzz targets need no more than the folders above.
if(NOT SAMEBIT_TOOLS)
  samebit_library(samebit_tools_library tools)
  target_link_libraries(samebit_tools_library PUBLIC samebit_converter_library ${file_libraries})
  return()
endif()
samebit_folder(tools/options USES tools/judge OPTIMIZE -O1)
samebit_folder(tools/runner USES tools/io OPTIMIZE -O1)
samebit_folder(tools/task USES tools/runner OPTIMIZE -O0)
find_path(STB_INCLUDE_DIR stb/stb_easy_font.h REQUIRED)
samebit_folder(tools/results USES tools/io OPTIMIZE -O2)
target_include_directories(samebit_tools_results SYSTEM PRIVATE ${STB_INCLUDE_DIR})
samebit_folder(tools/calibrate USES tools/runner OPTIMIZE -O2)
target_compile_options(samebit_tools_calibrate PRIVATE -fopenmp-simd)
samebit_folder(tools/tune USES tools/judge tools/calibrate OPTIMIZE -O1)
samebit_folder(tools/validate/float64 USES tools/judge converter/onnx OPTIMIZE -O2)
samebit_folder(tools/validate WITH reference report USES tools/tune tools/results tools/validate/float64 OPTIMIZE -O1
               APART -O2 comparison.cpp)
samebit_folder(tools/cli USES tools/options tools/task tools/validate LINKS CLI11::CLI11 OPTIMIZE -O1
               APART -O0 command_line.cpp report.cpp)
target_compile_definitions(samebit_tools_cli_apart PRIVATE SAMEBIT_VERSION="${PROJECT_VERSION}")

# Files that the command carries, each as a string literal in embedded/NAME.inc.
foreach(path ../python/samebit/_reference.py task/presets.json validate/report/page.css validate/report/page.js)
  cmake_path(GET path FILENAME name)
  file(READ ${path} content)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
target_include_directories(samebit_tools_task PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(samebit_tools_validate PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The whole command is a library, so that the Python package can carry it too.
samebit_library(samebit_tools_library tools)
target_link_libraries(samebit_tools_library PUBLIC samebit_converter_library ${file_libraries})

add_executable(samebit main.cpp)
samebit_configure(samebit)
samebit_see(samebit samebit_tools_cli)
target_link_libraries(samebit PRIVATE samebit_tools_library)

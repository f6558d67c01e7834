# Most of this runs once per command, and -O1 compiles in about half the time. -O0 is for the files that
# instantiate large header-only libraries, and -O2 for those that pass over every element of every tensor.
samebit_folder(runtime/platform/process INTO tools USES runtime/platform OPTIMIZE -O1)
samebit_folder(tools/text USES runtime/platform/process OPTIMIZE -O1 APART -O0 json.cpp)
target_include_directories(samebit_tools_text SYSTEM PUBLIC ${JSON_INCLUDE_DIR})
samebit_folder(tools/io USES tools/text converter LINKS ${file_libraries} OPTIMIZE -O1
               APART -O0 json_file.cpp plan_file.cpp)
if(TARGET samebit_file_libraries)
  add_dependencies(samebit_tools_io samebit_file_libraries)
  target_include_directories(samebit_tools_io SYSTEM PRIVATE ${SAMEBIT_FILE_LIBRARIES}/include)
endif()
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
samebit_folder(tools/results USES tools/io OPTIMIZE -O2)
target_include_directories(samebit_tools_results SYSTEM PRIVATE ${STB_INCLUDE_DIR})
samebit_folder(tools/calibrate USES tools/runner OPTIMIZE -O2)
target_compile_options(samebit_tools_calibrate PRIVATE -fopenmp-simd)
samebit_folder(tools/tune USES tools/judge tools/calibrate OPTIMIZE -O1)
samebit_folder(tools/validate/float64 USES tools/judge converter/onnx OPTIMIZE -O2)
samebit_folder(tools/validate WITH reference report USES tools/tune tools/results tools/validate/float64 OPTIMIZE -O1
               APART -O2 comparison.cpp)
samebit_folder(tools/cli USES tools/options tools/task tools/validate OPTIMIZE -O1
               APART -O0 command_line.cpp report.cpp)
target_include_directories(samebit_tools_cli SYSTEM PUBLIC ${CLI11_INCLUDE_DIR})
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
if(MINGW)
  # It needs no DLL but Windows's own, and has the 8 MiB of stack that it would have on Linux.
  target_link_options(samebit PRIVATE -static LINKER:--stack,0x800000)
endif()

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(samebit_python NB_SUPPRESS_WARNINGS NB_DOMAIN samebit bindings.cpp conversion.cpp frames.cpp
                    predictor.cpp)
samebit_configure(samebit_python)
target_compile_definitions(samebit_python PRIVATE SAMEBIT_VERSION="${PROJECT_VERSION}")
samebit_unite(samebit_python)
samebit_see(samebit_python samebit_tools_cli)
target_link_libraries(samebit_python PRIVATE samebit_tools_library)
install(TARGETS samebit_python LIBRARY DESTINATION samebit COMPONENT python EXCLUDE_FROM_ALL)

# The build folder holds a package that can be imported as it is, with links to the Python sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/samebit)
set_target_properties(samebit_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} samebit/*.py)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
endforeach()

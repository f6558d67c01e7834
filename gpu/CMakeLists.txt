# The back end is part of the runtime library. It opens the Vulkan loader on demand, so only headers are needed.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
find_program(GLSLANG NAMES glslangValidator glslang)
if(VULKAN_INCLUDE_DIR AND GLSLANG)
  set(found ON)
endif()
option(SAMEBIT_VULKAN "Build the Vulkan back end; by default, if its headers and glslang are found" ${found})

if(NOT SAMEBIT_VULKAN)
  message(STATUS "samebit: building without Vulkan")
  target_sources(samebit_runtime PRIVATE absent.cpp)
  return()
elseif(NOT found)
  message(FATAL_ERROR "SAMEBIT_VULKAN needs Vulkan's headers and glslang (libvulkan-dev, glslang-tools)")
endif()

set(generated ${PROJECT_BINARY_DIR}/generated/spirv)
file(MAKE_DIRECTORY ${generated})
file(GLOB shaders CONFIGURE_DEPENDS shaders/*)

# The linker finds functions by name and adds the calls to them, so all are kept.
foreach(form IN ITEMS portable native_half)
  string(TOUPPER ${form} macro)
  add_custom_command(OUTPUT ${generated}/${form}.inc
                     COMMAND ${GLSLANG} --quiet --target-env vulkan1.1 --keep-uncalled -D${macro}
                             -x -o ${generated}/${form}.inc ${CMAKE_CURRENT_SOURCE_DIR}/shaders/module.comp
                     DEPENDS ${shaders})
  list(APPEND modules ${generated}/${form}.inc)
endforeach()
add_custom_target(samebit_shaders DEPENDS ${modules})
add_dependencies(samebit_runtime samebit_shaders)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/absent.cpp$")
target_sources(samebit_runtime PRIVATE ${sources})
target_include_directories(samebit_runtime SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_link_libraries(samebit_runtime PRIVATE $<BUILD_INTERFACE:${CMAKE_DL_LIBS}>)
# A run on the GPU spends no time in this code.
set_source_files_properties(${sources} TARGET_DIRECTORY samebit_runtime PROPERTIES
                            COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os> SKIP_PRECOMPILE_HEADERS ON)

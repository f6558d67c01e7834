# The back end is part of the runtime library. It opens the Vulkan loader on demand, so only headers are needed.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp)
find_program(GLSLANG NAMES glslangValidator glslang)
if(VULKAN_INCLUDE_DIR AND SPIRV_INCLUDE_DIR AND GLSLANG)
  set(found ON)
endif()
option(SAMEBIT_VULKAN "Build the Vulkan back end; by default, if its headers and glslang are found" ${found})

if(NOT SAMEBIT_VULKAN)
  message(STATUS "samebit: building without Vulkan")
  samebit_folder(gpu/absent USES runtime/plan)
  return()
elseif(NOT found)
  message(FATAL_ERROR "SAMEBIT_VULKAN needs the headers of Vulkan and SPIR-V, and glslang "
                      "(libvulkan-dev, spirv-headers, glslang-tools)")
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

# A run on the GPU spends no time in this code.
samebit_folder(gpu WITH lower USES runtime/plan runtime/format OPTIMIZE -Os)
target_include_directories(samebit_gpu SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR})
add_dependencies(samebit_gpu samebit_shaders)

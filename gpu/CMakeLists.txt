# The back end is part of the runtime library.
if(NOT SAMEBIT_VULKAN)
  message(STATUS "samebit: building without Vulkan")
  samebit_folder(gpu/absent USES runtime/plan)
  return()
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

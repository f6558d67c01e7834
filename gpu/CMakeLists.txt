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
add_custom_command(OUTPUT ${generated}/module.inc
                   COMMAND ${GLSLANG} --quiet --target-env vulkan1.1 --keep-uncalled
                           -x -o ${generated}/module.inc ${CMAKE_CURRENT_SOURCE_DIR}/shaders/module.comp
                   DEPENDS ${shaders})
add_custom_target(samebit_shaders DEPENDS ${generated}/module.inc)

# A run on the GPU spends no time in this code.
samebit_folder(gpu WITH lower USES runtime/plan runtime/format OPTIMIZE -Os)
target_include_directories(samebit_gpu SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR})
target_compile_definitions(samebit_gpu PRIVATE SAMEBIT_VERSION="${PROJECT_VERSION}")
add_dependencies(samebit_gpu samebit_shaders)

# Measures the ceiling that the benchmark compares with. Its multiplies and adds must fuse.
add_executable(fma_peak fma_peak.cpp)
samebit_configure_test(fma_peak)
target_compile_options(fma_peak PRIVATE -O2 -ffp-contract=fast)

add_executable(bench_kernels kernels.cpp)
samebit_configure_test(bench_kernels)
target_compile_options(bench_kernels PRIVATE -O0)
target_link_libraries(bench_kernels PRIVATE samebit_trials)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  add_library(hide_avx512 MODULE hide_avx512.cpp)
  samebit_configure_test(hide_avx512)
  set_target_properties(hide_avx512 PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(fma_peak hide_avx512)
endif()

# The Arm estimate: a plugin for the emulator, and the program that it runs. That one has fixed addresses, so
# that its symbols say which function a block is in.
add_library(arm_plugin MODULE arm/plugin.cpp)
samebit_configure_test(arm_plugin)
set_target_properties(arm_plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(arm_guest arm/guest.cpp)
samebit_configure_test(arm_guest)
target_compile_options(arm_guest PRIVATE -O0)
target_link_libraries(arm_guest PRIVATE samebit_runtime)
target_link_options(arm_guest PRIVATE -no-pie)

# What real drivers' compilers make of the shaders: a program that compiles them, and a layer that reports.
if(SAMEBIT_VULKAN)
  add_library(gpu_layer MODULE gpu_compilers/layer.cpp)
  add_executable(gpu_compile gpu_compilers/compile.cpp)
  foreach(target IN ITEMS gpu_layer gpu_compile)
    samebit_configure_test(${target})
    target_compile_options(${target} PRIVATE -O0)
    target_include_directories(${target} SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
  endforeach()
  target_link_libraries(gpu_compile PRIVATE samebit_runtime)
  add_dependencies(gpu_compile gpu_layer)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/gpu_layer/layer.json CONTENT
       [[{"file_format_version": "1.1.0", "layer": {"name": "VK_LAYER_SAMEBIT_statistics", "type": "GLOBAL",
          "library_path": "$<TARGET_FILE:gpu_layer>", "api_version": "1.4.0", "implementation_version": "1",
          "description": "Prints the statistics of pipelines"}}]])
endif()

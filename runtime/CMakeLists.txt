set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS schema/*.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(OUTPUT ${generated}/${name}_generated.h
                     COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api --gen-name-strings -o ${generated} ${schema}
                     DEPENDS ${schemas})
  list(APPEND schema_headers ${generated}/${name}_generated.h)
endforeach()
add_custom_target(samebit_schema DEPENDS ${schema_headers})

add_library(samebit_runtime_include INTERFACE)
target_include_directories(samebit_runtime_include INTERFACE include)

# The library has to be small. Only the files that loop over tensors or weights are optimised for speed; the rest
# checks, plans and calls kernels.
set(SAMEBIT_OPTIMIZE_FOR_SIZE -Os CACHE STRING "The optimisation level of the code that loads and plans")
set(small ${SAMEBIT_OPTIMIZE_FOR_SIZE})
if(samebit_architecture STREQUAL aarch64)
  # Only functions that can throw have unwind tables. No block is copied to straighten a path.
  add_compile_options(-fomit-frame-pointer -falign-functions=4
                      "$<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-fno-asynchronous-unwind-tables;-fno-unwind-tables>"
                      "$<$<CXX_COMPILER_ID:GNU>:-falign-jumps=4;-freorder-blocks-algorithm=simple;-fno-ipa-sra>")
  # On a device, these seldom run but as a check on the kernels.
  set(references_with_kernels arithmetic.cpp conv.cpp double_math.cpp elementwise.cpp matmul.cpp pad.cpp
      pool.cpp rearrange.cpp resize.cpp sample.cpp)
endif()

samebit_folder(runtime/base USES runtime/include OPTIMIZE ${small})
set(other_pools threads_openmp_linux.cpp threads_openmp_windows.cpp threads_standard.cpp threads_none.cpp)
list(FILTER other_pools EXCLUDE REGEX ^threads_${SAMEBIT_THREADS})
samebit_folder(runtime/platform USES runtime/base OPTIMIZE ${small} EXCEPT ${other_pools})
target_link_libraries(samebit_runtime_platform PRIVATE ${thread_library})
if(MINGW AND thread_library)
  target_compile_options(samebit_runtime_platform PRIVATE -fopenmp)
endif()
samebit_folder(runtime/graph USES runtime/base kernels OPTIMIZE ${small})
target_include_directories(samebit_runtime_graph SYSTEM PUBLIC ${generated} ${FLATBUFFERS_INCLUDE_DIR})
add_dependencies(samebit_runtime_graph samebit_schema)
samebit_folder(runtime/format USES runtime/graph runtime/platform OPTIMIZE ${small} APART -O2 header.cpp)
target_include_directories(samebit_runtime_format SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
set(cold branch.cpp evaluate.cpp flops.cpp infer.cpp inputs.cpp int8.cpp known_values.cpp loop.cpp reshape.cpp
         window.cpp winograd.cpp ${references_with_kernels})
samebit_folder(runtime/primitives USES runtime/graph runtime/platform OPTIMIZE -O2 APART ${small} ${cold})
target_compile_options(samebit_runtime_primitives PRIVATE -fopenmp-simd)
samebit_folder(runtime/plan USES runtime/primitives OPTIMIZE ${small})
samebit_folder(runtime/cpu WITH lower USES runtime/plan OPTIMIZE ${small} APART -O2 executor.cpp
               lower/int8_weights.cpp lower/int8_winograd.cpp lower/sampling.cpp)
samebit_folder(runtime/session USES runtime/cpu runtime/format OPTIMIZE ${small})
if(SAMEBIT_VISION)
  samebit_folder(runtime/vision USES runtime/session OPTIMIZE ${small})
  samebit_folder(runtime/task USES runtime/vision OPTIMIZE ${small} APART -O2 sweeps.cpp)
  target_compile_options(samebit_runtime_task_apart PRIVATE -fopenmp-simd)
  samebit_folder(runtime/c_api USES runtime/task OPTIMIZE ${small})
else()
  samebit_folder(runtime/c_api USES runtime/session OPTIMIZE ${small} EXCEPT frame.cpp predictor.cpp)
endif()
target_compile_definitions(samebit_runtime_c_api PRIVATE SAMEBIT_VERSION="${PROJECT_VERSION}")

# Each lambda in a std::function would have a type's name and record. Nothing derives from these folders'
# classes.
foreach(folder cpu cpu_apart format primitives primitives_apart session)
  target_compile_options(samebit_runtime_${folder} PRIVATE -fno-rtti)
endforeach()

# The headers at the top are what other folders use, and list.hpp names the kernels. Their templates are in
# float/ (fp32 and fp16 alike), int8/, typed/ (other types), copy/ and frames/, and neon/ has the microkernels for
# NEON. simd/ has the operations that templates are written in, and isa/ compiles them for each instruction set.

file(GLOB units RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} isa/*.cpp)
samebit_folder(kernels WITH copy float frames int8 isa neon simd typed EXCEPT ${units})
target_sources(samebit_kernels PRIVATE isa/scalar.cpp isa/frames_scalar.cpp isa/int8_scalar.cpp)
set_target_properties(samebit_kernels PROPERTIES UNITY_BUILD OFF)
target_compile_options(samebit_kernels PRIVATE -fopenmp-simd)
target_include_directories(samebit_kernels SYSTEM PUBLIC ${XSIMD_INCLUDE_DIR})

# The translation units of each instruction set. They are optimised in every build type: otherwise inline
# functions of the standard library would be emitted with their flags, and could be linked to any caller.
function(samebit_add_isa name)
  file(GLOB units isa/${name}.cpp isa/frames_${name}.cpp isa/int8_${name}.cpp)
  target_sources(samebit_kernels PRIVATE ${units})
  set_source_files_properties(${units} PROPERTIES COMPILE_OPTIONS "-O2;${ARGN}")
endfunction()

if(samebit_architecture STREQUAL x86_64)
  samebit_add_isa(avx2 -mavx2 -mfma -mf16c)
  samebit_add_isa(avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c)
elseif(samebit_architecture STREQUAL aarch64)
  samebit_add_isa(neon)
  # Every such CPU has NEON, so the scalar kernels run only when they are asked for, as a check.
  set_source_files_properties(isa/scalar.cpp isa/frames_scalar.cpp isa/int8_scalar.cpp PROPERTIES COMPILE_OPTIONS
                              $<$<NOT:$<CONFIG:Debug>>:-Os>)
  samebit_add_isa(neon_half $<$<NOT:$<PLATFORM_ID:Darwin>>:-march=armv8.2-a+fp16>)  # Every such Mac has it.
  # For the library's size. Nothing in these units throws, and frame pointers still give backtraces.
  file(GLOB units isa/*.cpp)
  set_property(SOURCE ${units} APPEND PROPERTY COMPILE_OPTIONS
               -fno-exceptions -fno-unwind-tables -fno-asynchronous-unwind-tables)
elseif(samebit_architecture STREQUAL wasm)
  # The library has the exact emulation of the multiply-add. A module that links these objects ahead of it has
  # the engine's own instead, and must be loaded only where that is fused.
  samebit_add_isa(wasm)
  add_library(samebit_fused_kernels OBJECT isa/wasm.cpp)
  samebit_configure(samebit_fused_kernels)
  target_compile_options(samebit_fused_kernels PRIVATE -mrelaxed-simd)
  target_link_libraries(samebit_fused_kernels PRIVATE samebit_kernels)
endif()

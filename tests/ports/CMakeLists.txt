# The other C++ tests need Linux and the whole runtime, so a build for another system has only these.
function(samebit_port_test name)
  add_executable(${name} ${name}.cpp ${ARGN})
  samebit_configure(${name})
  samebit_see(${name} samebit_runtime_primitives)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE samebit_runtime $<$<BOOL:${MINGW}>:-static>)
endfunction()

samebit_port_test(golden_digests ../../tools/io/noise.cpp)
target_compile_options(golden_digests PRIVATE -O0)
target_compile_definitions(golden_digests PRIVATE SAMEBIT_GOLDEN="${PROJECT_SOURCE_DIR}/tests/golden")

if(samebit_architecture STREQUAL x86_64)
  samebit_port_test(exact_math)
  target_compile_options(exact_math PRIVATE -fno-builtin)
endif()

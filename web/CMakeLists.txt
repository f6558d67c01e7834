# The JavaScript package in build/web/package, and the page that shows it in build/web/page.
set(package ${PROJECT_BINARY_DIR}/package)

add_library(samebit_web_bindings OBJECT bindings.cpp)
samebit_configure(samebit_web_bindings)
target_compile_options(samebit_web_bindings PRIVATE -Os)
target_compile_definitions(samebit_web_bindings PRIVATE SAMEBIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(samebit_web_bindings PUBLIC samebit_runtime)

# One module for each multiply-add. Both have shared memory, which a page may use even if it cannot start threads.
foreach(kind fused emulated)
  add_executable(samebit_${kind} $<TARGET_OBJECTS:samebit_web_bindings>)
  target_link_libraries(samebit_${kind} PRIVATE samebit_runtime embind)
  set_target_properties(samebit_${kind} PROPERTIES OUTPUT_NAME ${kind} SUFFIX .js LINKER_LANGUAGE CXX
                        RUNTIME_OUTPUT_DIRECTORY ${package})
  # Emscripten 4.0.9's own optimiser fails at -O2, and the objects are optimised already.
  target_link_options(samebit_${kind} PRIVATE -O1 -pthread -fwasm-exceptions --no-entry LINKER:--strip-all,--compress-relocations
                      -Wno-pthreads-mem-growth -sASSERTIONS=0 -sMODULARIZE -sEXPORT_ES6 -sFILESYSTEM=0
                      -sDYNAMIC_EXECUTION=0 -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sDEFAULT_PTHREAD_STACK_SIZE=512KB
                      -sPTHREAD_POOL_SIZE_STRICT=0)
endforeach()
target_sources(samebit_fused PRIVATE $<TARGET_OBJECTS:samebit_fused_kernels>)
add_custom_target(samebit_web ALL DEPENDS samebit_fused samebit_emulated)

configure_file(package.json.in ${package}/package.json @ONLY)
foreach(file samebit.js samebit.d.ts ../LICENSE)
  configure_file(${file} ${package}/ COPYONLY)
endforeach()
include(SamebitLicences)
samebit_copy_licences(${package}/licences ${samebit_runtime_packages})
foreach(pair IN ITEMS "emscripten;LICENSE" "musl;system/lib/libc/musl/COPYRIGHT" "llvm;system/lib/libcxx/LICENSE.TXT")
  list(POP_FRONT pair name)
  configure_file(${EMSCRIPTEN_ROOT_PATH}/${pair} ${package}/licences/${name}.txt COPYONLY)
endforeach()

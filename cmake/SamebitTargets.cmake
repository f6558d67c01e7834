set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The compiler is asked, since CMAKE_SYSTEM_PROCESSOR is the kernel's, and a 32-bit system may have a 64-bit one.
include(CheckCXXSourceCompiles)
set(samebit_architecture other)
set(CMAKE_REQUIRED_QUIET ON)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
foreach(name x86_64 aarch64 wasm)
  check_cxx_source_compiles("int is_defined = __${name}__;" SAMEBIT_IS_${name})
  if(SAMEBIT_IS_${name})
    set(samebit_architecture ${name})
    break()
  endif()
endforeach()
unset(CMAKE_TRY_COMPILE_TARGET_TYPE)

# The files of runtime/platform that are for other systems, by the ends of their names.
if(WIN32)
  set(samebit_foreign_files "_(posix|linux|other|wasm).cpp$")
elseif(LINUX OR ANDROID)
  set(samebit_foreign_files "_(windows|other|wasm).cpp$")
elseif(EMSCRIPTEN)
  set(samebit_foreign_files "_(windows|linux).cpp$")
else()
  set(samebit_foreign_files "_(windows|linux|wasm).cpp$")
endif()

# Gives a target the settings that all of the project's code shares. -ffp-contract=off and -fno-fast-math
# are part of the numerics contract, and come after any flags of the user's.
function(samebit_configure target)
  # CMake refuses a C++ feature in a project that knows only C.
  target_compile_features(${target} PRIVATE cxx_std_20 INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno
                         -Wall -Wextra -Wshadow -Werror=switch -Wno-missing-field-initializers
                         # GCC takes each file of a unity build for a header.
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
                         $<$<BOOL:${SAMEBIT_WERROR}>:-Werror>)
  if(samebit_parts)
    target_compile_definitions(${target} PRIVATE SAMEBIT_PARTS="${samebit_parts}")
  endif()
  if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    # The limit on memory keeps each size within 32 bits.
    target_compile_options(${target} PRIVATE -Wno-narrowing -Wno-psabi -Wno-sign-compare)
    target_compile_definitions(${target} PRIVATE _FILE_OFFSET_BITS=64)
  endif()
  if(EMSCRIPTEN)
    target_compile_options(${target} PRIVATE -msimd128 -pthread -fwasm-exceptions -Wno-pass-failed)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  endif()
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC spills AVX registers as if it had aligned the stack for them, which on Windows it has not (its bug 54412).
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
endfunction()

# Compiles the target's files as one unit for each folder, since a small file spends most of its time on
# headers. Names in the anonymous namespaces of one folder must therefore differ.
function(samebit_unite target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${SAMEBIT_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# samebit_folder(FOLDER [WITH SUBFOLDER...] [USES FOLDER...] [LINKS LIBRARY...] [OPTIMIZE FLAG]
#                [APART FLAG FILE...] [EXCEPT FILE...] [INTO TOP])
#
# Makes the object library samebit_a_b of the folder a/b, and of the subfolders that follow WITH. It can
# include only its own headers and those of what it USES, directly or not: its include path has links to
# these alone. OPTIMIZE replaces the build's optimisation level, but for the files that are set APART, which
# get a level of their own. INTO puts it in the library of another top-level folder than its own.
function(samebit_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OPTIMIZE;INTO" "WITH;USES;LINKS;APART;EXCEPT")
  string(REPLACE / _ target samebit_${folder})
  set(path ${PROJECT_SOURCE_DIR}/${folder})
  list(TRANSFORM arg_WITH REPLACE ".+" "${path}/\\0/*.?pp")
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${path} ${path}/*.?pp ${arg_WITH})

  set(visible ${PROJECT_BINARY_DIR}/visible/${target})
  file(REMOVE_RECURSE ${visible})
  foreach(file IN LISTS files)
    if(file MATCHES "hpp$")
      cmake_path(GET file PARENT_PATH subfolder)
      file(MAKE_DIRECTORY ${visible}/${folder}/${subfolder})
      file(CREATE_LINK ${path}/${file} ${visible}/${folder}/${file} SYMBOLIC)
    endif()
  endforeach()

  list(POP_FRONT arg_APART apart_level)
  list(FILTER files INCLUDE REGEX "cpp$")
  if(folder MATCHES ^runtime/platform)
    list(FILTER files EXCLUDE REGEX ${samebit_foreign_files})
  endif()
  list(REMOVE_ITEM files ${arg_APART} ${arg_EXCEPT})
  list(TRANSFORM arg_USES REPLACE / _)
  list(TRANSFORM arg_USES PREPEND samebit_)
  samebit_objects(${target} "${arg_OPTIMIZE}" ${files})
  target_include_directories(${target} PUBLIC ${visible})
  target_link_libraries(${target} PUBLIC ${arg_USES} ${arg_LINKS})
  if(arg_APART)
    samebit_objects(${target}_apart "${apart_level}" ${arg_APART})
    target_link_libraries(${target}_apart PRIVATE ${target})
  endif()
endfunction()

# For samebit_folder. It adds the objects to the list `objects_TOP`, where TOP is the top-level folder.
macro(samebit_objects name level)
  set(sources ${ARGN})
  list(TRANSFORM sources PREPEND ${path}/)
  add_library(${name} OBJECT ${sources})
  samebit_configure(${name})
  samebit_unite(${name})
  if(NOT WIN32)  # MinGW's linker keeps nearly all sections anyway.
    target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections)
  endif()
  if(NOT SAMEBIT_SANITIZED OR "${level}" STREQUAL -O0)
    target_compile_options(${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:${level}>)
  endif()
  string(REGEX MATCH "[^/]+" top "${arg_INTO}/${folder}")
  set_property(GLOBAL APPEND PROPERTY objects_${top} $<TARGET_OBJECTS:${name}>)
endmacro()

# samebit_library(TARGET TOP...) makes a static library of all folders in these top-level ones.
function(samebit_library target)
  add_library(${target} STATIC)
  foreach(top IN LISTS ARGN)
    get_property(objects GLOBAL PROPERTY objects_${top})
    target_sources(${target} PRIVATE ${objects})
  endforeach()
  samebit_configure(${target})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

# Lets a program include what the target of a folder can.
function(samebit_see program folder_target)
  target_include_directories(${program} PRIVATE $<TARGET_PROPERTY:${folder_target},INTERFACE_INCLUDE_DIRECTORIES>)
  target_include_directories(${program} SYSTEM PRIVATE
                             $<TARGET_PROPERTY:${folder_target},INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)
endfunction()

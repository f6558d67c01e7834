# Finds all that the chosen parts need, and then names everything that is missing in one message.
set(missing_lines "")
set(missing_packages "")

macro(samebit_need found what package)
  if(NOT ${found})
    string(APPEND missing_lines "  ${what} (${package})\n")
    list(APPEND missing_packages ${package})
  endif()
endmacro()

# The headers of a library that has nothing to link. A cross-build takes the host's, so it needs no package for
# its target. A toolchain with a C library of its own must not see the host's headers beside those, and gets a
# folder of links.
function(samebit_find_header variable header)
  if(NOT SAMEBIT_OWN_SYSROOT)
    find_path(${variable} ${header})
    return()
  endif()
  find_path(${variable} ${header} PATHS /usr/local/include /usr/include NO_CMAKE_FIND_ROOT_PATH)
  if(${variable})
    set(links ${PROJECT_BINARY_DIR}/host-headers)
    string(REGEX MATCH "[^/]+" top ${header})
    file(MAKE_DIRECTORY ${links})
    foreach(entry IN ITEMS ${top} ${ARGN})
      file(CREATE_LINK ${${variable}}/${entry} ${links}/${entry} SYMBOLIC)
    endforeach()
    set(${variable} ${links} PARENT_SCOPE)
  endif()
endfunction()

macro(samebit_need_header variable header package)
  samebit_find_header(${variable} ${header})
  samebit_need(${variable} "the header ${header}" ${package})
endmacro()

macro(samebit_need_library variable name package)
  find_library(${variable} ${name})
  samebit_need(${variable} "the library ${name}" ${package})
endmacro()

macro(samebit_need_program variable name package)
  find_program(${variable} ${name})
  samebit_need(${variable} "the program ${name}" ${package})
endmacro()

if(SAMEBIT_THREADS STREQUAL openmp)
  find_package(OpenMP QUIET COMPONENTS CXX)
  samebit_need(OpenMP_CXX_FOUND "OpenMP for this compiler, or else -DSAMEBIT_THREADS=standard" libomp-dev)
  set(thread_library OpenMP::OpenMP_CXX)
  if(MINGW)
    set(thread_library -fopenmp)  # The target would link the DLL, and a program should need none.
  endif()
elseif(NOT SAMEBIT_THREADS MATCHES "^(standard|none)$")
  message(FATAL_ERROR "SAMEBIT_THREADS is ${SAMEBIT_THREADS}, but must be openmp, standard or none")
endif()

samebit_need_header(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp libxsimd-dev)
samebit_need_header(XXHASH_INCLUDE_DIR xxhash.h libxxhash-dev)
samebit_need_header(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h libflatbuffers-dev)
samebit_need_program(FLATC flatc flatbuffers-compiler)

# The back end opens the Vulkan loader on demand, so only headers are needed.
samebit_find_header(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h vk_video)
samebit_find_header(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp)
find_program(GLSLANG NAMES glslangValidator glslang)
set(has_vulkan OFF)
if(VULKAN_INCLUDE_DIR AND SPIRV_INCLUDE_DIR AND GLSLANG)
  set(has_vulkan ON)
endif()
option(SAMEBIT_VULKAN "Build the Vulkan back end; by default, if its headers and glslang are found" ${has_vulkan})
if(SAMEBIT_VULKAN)
  samebit_need(VULKAN_INCLUDE_DIR "the header vulkan/vulkan_core.h, for SAMEBIT_VULKAN" libvulkan-dev)
  samebit_need(SPIRV_INCLUDE_DIR "the header spirv/unified1/spirv.hpp, for SAMEBIT_VULKAN" spirv-headers)
  samebit_need(GLSLANG "the program glslangValidator, for SAMEBIT_VULKAN" glslang-tools)
endif()

if(SAMEBIT_CONVERTER)
  samebit_need_header(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp libprotozero-dev)
endif()

if(SAMEBIT_TOOLS)
  samebit_need_header(CLI11_INCLUDE_DIR CLI/CLI.hpp libcli11-dev)
  samebit_need_header(STB_INCLUDE_DIR stb/stb_easy_font.h libstb-dev)
endif()

if(SAMEBIT_TOOLS OR SAMEBIT_SANITIZED)
  samebit_need_header(JSON_INCLUDE_DIR nlohmann/json.hpp nlohmann-json3-dev)
  if(SAMEBIT_OWN_SYSROOT)
    # No package has these for such a toolchain. They are built from Debian's sources when the tools need them.
    samebit_need_program(DPKG_SOURCE dpkg-source dpkg-dev)
    if(samebit_architecture STREQUAL x86_64)
      samebit_need_program(NASM nasm nasm)
    endif()
    set(cache $ENV{SAMEBIT_CACHE})
    if(NOT cache)
      set(cache $ENV{HOME}/.cache/samebit)
    endif()
    set(SAMEBIT_FILE_LIBRARIES ${cache}/file-libraries/${CMAKE_SYSTEM_NAME}-${samebit_architecture} CACHE PATH
        "Where the image and zip libraries are built")
    set(file_libraries jpeg png16 zip webpdemux webp z)
    list(TRANSFORM file_libraries REPLACE ".+" "${SAMEBIT_FILE_LIBRARIES}/lib/lib\\0.a")
    add_custom_target(samebit_file_libraries USES_TERMINAL VERBATIM
                      BYPRODUCTS ${file_libraries} ${SAMEBIT_FILE_LIBRARIES}/built-by.sh
                      COMMAND ${CMAKE_CURRENT_LIST_DIR}/file-libraries.sh ${SAMEBIT_FILE_LIBRARIES}
                              --toolchain ${CMAKE_TOOLCHAIN_FILE} -DSAMEBIT_MANYLINUX=${SAMEBIT_MANYLINUX})
  else()
    find_package(JPEG QUIET)
    samebit_need(JPEG_FOUND "the library jpeg" libjpeg-dev)
    find_package(PNG QUIET)
    samebit_need(PNG_FOUND "the library png" libpng-dev)
    # Debian's CMake package of libzip does not load without libzip's programs.
    samebit_need_library(ZIP_LIBRARY zip libzip-dev)
    samebit_need_library(WEBP_LIBRARY webp libwebp-dev)
    samebit_need_library(WEBP_DEMUX_LIBRARY webpdemux libwebp-dev)
    set(file_libraries JPEG::JPEG PNG::PNG ${ZIP_LIBRARY} ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY})
  endif()
endif()

if(SAMEBIT_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  samebit_need(Python_FOUND "Python 3.10 or later, with its headers" python3-dev)
endif()

if(SAMEBIT_TESTS)
  # Found as a header, since its CMake package does not serve a cross-build.
  samebit_need_header(DOCTEST_INCLUDE_DIR doctest/doctest.h doctest-dev)
endif()

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "samebit cannot be built without these, each named with its Debian package:\n${missing_lines}"
                      "On Debian or Ubuntu, run:\n  sudo apt-get install ${missing_packages}\n")
endif()

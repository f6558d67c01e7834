# What `cmake --install` and `cpack` give: the libraries, their headers, their descriptions for CMake and
# pkg-config, and the command if it is built. An installed tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/samebit)
set_target_properties(samebit_runtime PROPERTIES EXPORT_NAME samebit)
set_target_properties(samebit_shared PROPERTIES EXPORT_NAME shared)
install(TARGETS samebit_runtime samebit_shared EXPORT samebit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/samebit TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(SAMEBIT_TOOLS)
  install(TARGETS samebit)
  add_dependencies(samebit samebit_shared)  # So that a build of only the command can be installed.
endif()

install(EXPORT samebit NAMESPACE samebit:: FILE samebitConfig.cmake DESTINATION ${package_folder})
# The API only grows, so any later version serves.
write_basic_package_version_file(samebitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/samebitConfigVersion.cmake DESTINATION ${package_folder})

function(samebit_install_pkg_config name libraries private_libraries)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
             OUTPUT_VARIABLE headers)
  configure_file(cmake/samebit.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

get_target_property(static_needs samebit_runtime SAMEBIT_NEEDS)
list(JOIN static_needs " " static_needs)
samebit_install_pkg_config(samebit -lsamebit ${static_needs})
# Where both libraries are installed, -lsamebit takes the shared one even after `pkg-config --static`.
samebit_install_pkg_config(samebit-static "-l:libsamebit.a ${static_needs}" "")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The samebit developers")
  set(CPACK_PACKAGE_DESCRIPTION "Shared and static libraries, and headers for C and C++.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  if(NOT CMAKE_CROSSCOMPILING)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  endif()
  include(CPack)
endif()

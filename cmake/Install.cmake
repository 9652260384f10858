# What `cmake --install` lays out. The tree can be moved: programs find the probe and their libraries from
# their own place, which is why the library folder is always lib/.
include(CMakePackageConfigHelpers)

# flyball_install(component private_folder targets...): the targets, and in lib/<private_folder> a copy of
# each library that they need and the system does not have.
function(flyball_install component private_folder)
  install(TARGETS ${ARGN} COMPONENT ${component} RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
  set(rpath "$ORIGIN/../lib/${private_folder}")
  # Otherwise CMake pads the built files' search path with empty entries, each of which means the current folder.
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH "${rpath}" BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH_USE_LINK_PATH ON)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  install(CODE "include(\"${PROJECT_SOURCE_DIR}/cmake/CarryLibraries.cmake\")
    flyball_carry_libraries(${private_folder} ${component} [[${files}]])" COMPONENT ${component})
endfunction()

# A header, and the pkg-config file of its library.
function(flyball_install_api component header library description)
  string(REPLACE "_" "-" package ${library})
  configure_file(cmake/flyball.pc.in ${package}.pc @ONLY)
  install(FILES include/flyball/${header} DESTINATION include/flyball COMPONENT ${component})
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION lib/pkgconfig COMPONENT ${component})
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
flyball_install(main flyball flyball flyball_c)
install(TARGETS flyball_probe DESTINATION lib)
install(CODE [[file(RPATH_REMOVE FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/$<TARGET_FILE_NAME:flyball_probe>")]])

# The C API
flyball_install_api(main flyball.h flyball "The live stream of a running GPU job's kernels and transfers")
write_basic_package_version_file(flyball-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/flyball-config.cmake ${PROJECT_BINARY_DIR}/flyball-config-version.cmake
  DESTINATION lib/cmake/flyball)

# The scan is a component of its own, so that a host that only governs needs no Arrow.
if(TARGET flyball-scan)
  flyball_install(scan flyball/scan flyball-scan flyball-scan-worker flyball_scan_c)
  flyball_install_api(scan scan.h flyball_scan "Filters Arrow and Parquet files on the GPU")
endif()

# Man pages and completions, which flyball itself writes
set(share ${PROJECT_BINARY_DIR}/share)
set(bash ${share}/bash-completion/completions)
set(zsh ${share}/zsh/site-functions)
set(fish ${share}/fish/vendor_completions.d)
add_custom_command(OUTPUT ${share}/man/man1/flyball.1 DEPENDS flyball VERBATIM
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${bash} ${zsh} ${fish}
  COMMAND flyball completion bash > ${bash}/flyball
  COMMAND flyball completion zsh > ${zsh}/_flyball
  COMMAND flyball completion fish > ${fish}/flyball.fish
  COMMAND flyball manual ${share}/man/man1)
add_custom_target(manual ALL DEPENDS ${share}/man/man1/flyball.1)
install(DIRECTORY ${share}/ DESTINATION share)
install(FILES README.md LICENSE DESTINATION share/doc/flyball)
install(DIRECTORY docs DESTINATION share/doc/flyball)

# The service. Only the .deb puts its settings in /etc, since only dpkg knows to keep an administrator's edits.
install(FILES deploy/systemd/flyball.service DESTINATION lib/systemd/system)
install(FILES deploy/flyball.toml DESTINATION share/flyball/etc/flyball)
install(FILES deploy/systemd/defaults DESTINATION share/flyball/etc/default RENAME flyball)
install(DIRECTORY deploy/grafana deploy/helm deploy/kubernetes deploy/prometheus DESTINATION share/flyball)
install(PROGRAMS deploy/gather-ledgers DESTINATION share/flyball)
install(PROGRAMS deploy/slurm/epilog DESTINATION share/flyball/slurm)

include(cmake/Package.cmake)

add_library(flyball_c SHARED stream.cpp)
target_link_libraries(flyball_c PRIVATE flyball_live)
target_link_options(flyball_c PRIVATE LINKER:--exclude-libs,ALL,--as-needed)
set_target_properties(flyball_c PROPERTIES OUTPUT_NAME flyball SOVERSION 1)

if(TARGET flyball_scan)
  add_library(flyball_scan_c SHARED scan.cpp)
  target_link_libraries(flyball_scan_c PRIVATE flyball_scan)
  # Never unloaded, since its SIGBUS handler stays installed.
  target_link_options(flyball_scan_c PRIVATE
    LINKER:--as-needed,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/scan_exports.map)
  set_target_properties(flyball_scan_c PROPERTIES OUTPUT_NAME flyball_scan SOVERSION 1)
  add_subdirectory(${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/python)
endif()

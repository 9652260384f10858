flyball_layer(cli LINKS flyball_daemon flyball_live flyball_render CLI11::CLI11 ${CURSES_LIBRARIES})
target_include_directories(flyball_cli SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})

add_executable(flyball main.cpp)
target_link_libraries(flyball PRIVATE flyball_cli)
add_dependencies(flyball flyball_probe)
target_compile_definitions(flyball PRIVATE FLYBALL_VERSION="${PROJECT_VERSION}")

if(TARGET flyball_scan)
  add_executable(flyball-scan scan/main.cpp)
  target_link_libraries(flyball-scan PRIVATE flyball_cli flyball_scan)
  target_link_options(flyball-scan PRIVATE LINKER:--as-needed)
  target_compile_definitions(flyball-scan PRIVATE FLYBALL_VERSION="${PROJECT_VERSION}")
endif()

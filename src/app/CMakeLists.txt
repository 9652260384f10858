flyball_library(app FOLDERS . top LINKS flyball_governor flyball_tracer flyball_scan_verb ${CURSES_LIBRARIES})
target_include_directories(flyball_app SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})

add_executable(flyball main.cpp)
target_link_libraries(flyball PRIVATE flyball_app)
add_dependencies(flyball flyball_probe)
target_compile_definitions(flyball PRIVATE FLYBALL_VERSION="${PROJECT_VERSION}")

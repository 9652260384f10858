# The extension, once for each server that FLYBALL_PG_CONFIG names. Each is built as postgres/<version>/flyball.so.
set(FLYBALL_PG_CONFIG "" CACHE STRING "The pg_config of each PostgreSQL server to build the extension for")

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
foreach(pg_config IN LISTS FLYBALL_PG_CONFIG)
  execute_process(COMMAND ${pg_config} --version --includedir-server --includedir OUTPUT_VARIABLE facts
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" facts "${facts}")
  list(POP_FRONT facts version)
  string(REGEX MATCH "[0-9]+" version "${version}")

  set(target flyball_postgres_${version})
  add_library(${target} MODULE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${facts} compat)
  # PostgreSQL's macros need the last two. With none of C++'s checks, it needs none of C++'s library.
  target_compile_options(${target} PRIVATE -U_GLIBCXX_ASSERTIONS -ffp-contract=off -fno-exceptions -fno-rtti
    -fno-strict-aliasing -fwrapv)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME flyball UNITY_BUILD ${FLYBALL_UNITY}
    UNITY_BUILD_BATCH_SIZE 0 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${version})
  file(CONFIGURE OUTPUT ${version}/pg_config.txt CONTENT "${pg_config}\n")

  # Where Debian's and Ubuntu's servers look
  install(TARGETS ${target} COMPONENT postgresql${version} DESTINATION lib/postgresql/${version}/lib)
  install(CODE "file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/postgresql/${version}/lib/flyball.so\")"
    COMPONENT postgresql${version})
  install(FILES flyball.control flyball--1.0.sql COMPONENT postgresql${version} DESTINATION share/postgresql/${version}/extension)
  list(APPEND versions ${version})
endforeach()
set(FLYBALL_POSTGRES_VERSIONS ${versions} PARENT_SCOPE)

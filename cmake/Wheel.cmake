# What pip builds: the scan's C API and the Python module, on the Arrow that pyarrow uses.
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

# pip's pyarrow has Arrow inside its own folder, with no CMake package. conda's has it in the environment.
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import pyarrow, sys; print(*pyarrow.__path__, sys.prefix, sep=';')"
  OUTPUT_VARIABLE arrow_homes OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
function(flyball_import_arrow target name)
  find_library(${name}_LIBRARY lib${name}.so.2500 PATHS ${arrow_homes} PATH_SUFFIXES lib NO_DEFAULT_PATH REQUIRED)
  # The headers beside the library are the ones that ./dev uses too, so ccache has whatever that has compiled.
  cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
  find_path(ARROW_INCLUDE_DIR arrow/api.h PATHS ${folder}/include ${folder}/../include NO_DEFAULT_PATH REQUIRED)
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${ARROW_INCLUDE_DIR})
endfunction()
flyball_import_arrow(Arrow::arrow_shared arrow)
flyball_import_arrow(ArrowCompute::arrow_compute_shared arrow_compute)
flyball_import_arrow(Parquet::parquet_shared parquet)
set(Arrow_FOUND TRUE)

add_subdirectory(src/common)
add_subdirectory(src/scan)

# The package imports pyarrow first, which loads Arrow. Everything else is found beside the module.
set_target_properties(flyball_python flyball_scan_c PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS flyball_python flyball_scan_c LIBRARY DESTINATION flyball NAMELINK_SKIP)
# CMake keeps the folders that a toolchain adds to the search path.
install(CODE [[
  foreach(file $<TARGET_FILE_NAME:flyball_python> $<TARGET_FILE_NAME:flyball_scan_c>)
    file(RPATH_SET FILE "${CMAKE_INSTALL_PREFIX}/flyball/${file}" NEW_RPATH "$ORIGIN")
  endforeach()]])

# fmt is the one library that neither pyarrow nor every system has. Its licence is at the head of its header.
install(FILES $<TARGET_FILE:fmt::fmt> DESTINATION flyball RENAME $<TARGET_SONAME_FILE_NAME:fmt::fmt>)
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
file(READ ${fmt_headers}/fmt/format.h header LIMIT 4096)
string(REGEX REPLACE "^/\\*|\\*/.*" "" licence "${header}")
file(WRITE ${PROJECT_BINARY_DIR}/LICENSE.fmt "${licence}")
install(FILES ${PROJECT_BINARY_DIR}/LICENSE.fmt DESTINATION ${SKBUILD_METADATA_DIR}/licenses)

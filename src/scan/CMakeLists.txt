# The verb needs no Arrow, so `flyball` has it even where the scan itself is left out.
if(NOT SKBUILD)
  flyball_library(scan_verb FOLDERS cli LINKS flyball_cli)
endif()
if(NOT Arrow_FOUND)
  return()
endif()

flyball_library(scan FOLDERS expr columns pages read table heap plan cpu gpu exec write printers
  LINKS flyball_common Arrow::arrow_shared ArrowCompute::arrow_compute_shared Parquet::parquet_shared)
# Both engines round each operation by itself.
target_compile_options(flyball_scan PRIVATE -ffp-contract=off -fno-math-errno)
if(NOT FLYBALL_SANITIZE)
  set_source_files_properties(expr/functions.cpp read/load.cpp pages/chunk_decoder.cpp heap/cpu_filter.cpp
    PROPERTIES COMPILE_OPTIONS -O3)
endif()

# The source that NVRTC compiles, without its includes: before and after a query's generated code, then Parquet's
# decoder, and then the filter of PostgreSQL's pages.
set(Before expr/scalar.h expr/tally.h gpu/grid.h gpu/job.h gpu/cells.cuh)
set(After gpu/block.cuh gpu/kernels.cuh)
set(Pages expr/scalar.h pages/encodings.h pages/page_body.h gpu/grid.h gpu/page_job.h gpu/block.cuh gpu/crc32.cuh
  gpu/snappy.cuh gpu/page_kernels.cuh)
set(Heap expr/scalar.h heap/condition.h heap/ranges.h heap/page.h heap/judge.h heap/verdict.h gpu/grid.h gpu/heap_job.h
  gpu/block.cuh gpu/heap_kernel.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${Before} ${After} ${Pages} ${Heap})
set(strings "#pragma once\n#include <string_view>\n")
foreach(part Before After Pages Heap)
  set(source "")
  foreach(file IN LISTS ${part})
    file(READ ${file} text)
    string(REGEX REPLACE "#pragma once\n|#include \"[^\n]*\n" "" text "${text}")
    string(APPEND source "${text}")
  endforeach()
  string(APPEND strings "inline constexpr std::string_view kSource${part} = R\"flyball(${source})flyball\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/kernel_sources.h CONTENT "@strings@" @ONLY)
target_include_directories(flyball_scan SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

if(NOT SKBUILD)
  add_executable(flyball-scan cli/main.cpp)
  target_link_libraries(flyball-scan PRIVATE flyball_scan_verb flyball_scan)
  target_link_options(flyball-scan PRIVATE LINKER:--as-needed)
  target_compile_definitions(flyball-scan PRIVATE FLYBALL_VERSION="${PROJECT_VERSION}")

  flyball_library(scan_worker FOLDERS worker LINKS flyball_scan)
  add_executable(flyball-scan-worker worker/main.cpp)
  target_link_libraries(flyball-scan-worker PRIVATE flyball_scan_worker)
  target_link_options(flyball-scan-worker PRIVATE LINKER:--as-needed)
endif()

add_library(flyball_scan_c SHARED capi/scan.cpp)
target_link_libraries(flyball_scan_c PRIVATE flyball_scan)
# Never unloaded, since its SIGBUS handler stays installed.
target_link_options(flyball_scan_c PRIVATE
  LINKER:--as-needed,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map)
set_target_properties(flyball_scan_c PROPERTIES OUTPUT_NAME flyball_scan SOVERSION 1)
add_subdirectory(${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/python)

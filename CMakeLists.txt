cmake_minimum_required(VERSION 3.22)
project(flyball VERSION 0.2.0 LANGUAGES CXX)

option(FLYBALL_TESTS "Build the tests, stand-in libraries and benchmarks" OFF)
option(FLYBALL_WERROR "Treat warnings as errors" OFF)
option(FLYBALL_UNITY "Compile the sources of each folder together, which is much quicker" ON)
option(FLYBALL_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)
set(FLYBALL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/Targets.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
if(SKBUILD)
  include(cmake/Wheel.cmake)
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(simdjson REQUIRED)
find_package(SQLite3 REQUIRED)
if(NOT TARGET SQLite3::SQLite3)  # its name before CMake 4.3
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)  # used as headers alone
find_library(DW_LIBRARY dw REQUIRED)  # elfutils
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
set(CURSES_NEED_NCURSES ON)
set(CURSES_NEED_WIDE ON)
find_package(Curses REQUIRED)

# flyball scan is left out where Arrow is missing, as it is in Debian 12.
find_package(Arrow 25 QUIET)
if(Arrow_FOUND)
  find_package(ArrowCompute REQUIRED)
  find_package(Parquet REQUIRED)
endif()

if(FLYBALL_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
  # Only the tests that check our declarations of NVIDIA's interfaces use NVIDIA's headers.
  find_path(NVML_INCLUDE_DIR nvml.h PATH_SUFFIXES targets/x86_64-linux/include targets/sbsa-linux/include)
  find_path(CUPTI_INCLUDE_DIR cupti.h PATH_SUFFIXES targets/x86_64-linux/include targets/sbsa-linux/include)
endif()

# scripts/check_includes.py says which of these may use which.
foreach(folder common tracer governor scan app)
  add_subdirectory(src/${folder})
endforeach()

if(TARGET flyball-scan-worker)
  add_subdirectory(postgres)
endif()

if(FLYBALL_TESTS)
  add_subdirectory(tests)
endif()
if(FLYBALL_TESTS AND NOT FLYBALL_SANITIZE)
  add_subdirectory(bench)
endif()

include(cmake/Install.cmake)

# Settings that every target shares, and the functions that each folder declares its targets with.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(CCACHE ccache)
if(CCACHE)
  # With paths made relative, every checkout finds what another has compiled.
  # In depend mode, a file that is not in the cache is preprocessed once and not twice.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
    ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # GCC 12 raises it falsely inside std::string
endif()
# With more memory GCC collects its garbage less often, and compiles a unit of many sources a tenth quicker.
if(FLYBALL_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(--param=ggc-min-heapsize=600000)
endif()
add_compile_definitions(_GLIBCXX_ASSERTIONS)
if(FLYBALL_WERROR)
  add_compile_options(-Werror)
endif()

# Code that runs under the sanitizers links this. Libraries loaded into other people's programs do not, so they
# have the same flags in every build, and are compiled only once.
add_library(flyball_checked INTERFACE)
if(FLYBALL_SANITIZE)
  # -Og compiles quickest. A target whose tests compute a lot sets FLYBALL_COMPUTES. It is then optimized, and not
  # checked for a use of the stack after a return, which alone would make it five times as slow.
  set(for_speed $<$<CXX_COMPILER_ID:GNU>:--param=asan-use-after-return=0>)
  target_compile_options(flyball_checked INTERFACE $<IF:$<BOOL:$<TARGET_PROPERTY:FLYBALL_COMPUTES>>,${for_speed},-Og>
    -g1 -fsanitize=${FLYBALL_SANITIZE} -fno-sanitize-recover=all
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> $<$<BOOL:${FLYBALL_FUZZ}>:-fsanitize=fuzzer-no-link>)
  # These checks guard every use of a pointer, and their messages would be over half of each program. Without a
  # message, a failed check raises SIGILL, and the address sanitizer prints the stack.
  if(FLYBALL_SANITIZE MATCHES undefined AND NOT FLYBALL_FUZZ)
    target_compile_options(flyball_checked INTERFACE
      -fsanitize-trap=null,alignment,pointer-overflow,object-size,nonnull-attribute)
  endif()
  # A program that can be loaded anywhere must fix its addresses at each start, and the tests start thousands.
  target_link_options(flyball_checked INTERFACE -fsanitize=${FLYBALL_SANITIZE}
    $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
  # A shared runtime spends a fifth of a test's time on finding its thread-local variables. Clang's is always static.
  # A static one exports its functions, so that it still sees the calls that shared libraries make.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_link_options(flyball_checked INTERFACE -static-libasan -static-libubsan -static-libtsan -rdynamic)
  endif()
endif()

include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

# flyball_library(name FOLDERS ... [LINKS ...]): the library flyball_<name>, from the sources in these subfolders.
# Those of one folder are compiled as one unit. Under a sanitizer, where each function that two units share is costly,
# the whole library is one. So even private names must differ throughout a library.
function(flyball_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;LINKS" ${ARGN})
  add_library(flyball_${name} STATIC)
  target_link_libraries(flyball_${name} PUBLIC flyball_checked ${ARG_LINKS})
  set_target_properties(flyball_${name} PROPERTIES UNITY_BUILD ${FLYBALL_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARG_FOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "(_test|_fuzz|/main)\\.cpp$")
    target_sources(flyball_${name} PRIVATE ${sources})
    string(MAKE_C_IDENTIFIER ${folder} group)
    if(FLYBALL_SANITIZE)
      set(group ${name})
    endif()
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
    if(FLYBALL_TESTS)
      flyball_tests(${name} ${folder})
    endif()
  endforeach()
endfunction()

# A folder's *_test.cpp join the program <library>_test, which is one unit too. Each *_fuzz.cpp becomes a fuzz target.
function(flyball_tests library folder)
  # Only these folders' code has threads. The ring reader's test races on purpose, as a job may.
  if(FLYBALL_SANITIZE STREQUAL thread AND NOT folder MATCHES "^(policy|ledger|safety|service|read|exec)$")
    return()
  endif()
  file(GLOB tests CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  set(test ${library}_test)
  if(tests AND NOT TARGET ${test})
    add_executable(${test})
    target_link_libraries(${test} PRIVATE flyball_${library} GTest::gtest_main)
    target_compile_options(${test} PRIVATE -O0)
    set_target_properties(${test} PROPERTIES UNITY_BUILD ${FLYBALL_UNITY} UNITY_BUILD_BATCH_SIZE 0
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${library} COMMAND ${test} --gtest_brief=1)
  endif()
  if(tests)
    target_sources(${test} PRIVATE ${tests})
  endif()
  if(FLYBALL_SANITIZE STREQUAL thread)
    return()
  endif()
  file(GLOB fuzzers CONFIGURE_DEPENDS ${folder}/*_fuzz.cpp)
  foreach(source IN LISTS fuzzers)
    get_filename_component(fuzzer ${source} NAME_WE)
    add_executable(${fuzzer} ${source})
    set_target_properties(${fuzzer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
    target_link_libraries(${fuzzer} PRIVATE flyball_${library})
    if(FLYBALL_FUZZ)
      target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
      continue()
    endif()
    target_link_libraries(${fuzzer} PRIVATE fuzz_driver)
    target_compile_options(${fuzzer} PRIVATE -O0)
    # Without a sanitizer it would run the same inputs, and notice less.
    if(FLYBALL_SANITIZE)
      add_test(NAME ${fuzzer} COMMAND ${fuzzer} ${PROJECT_SOURCE_DIR}/tests/corpus/${fuzzer})
    else()
      set_target_properties(${fuzzer} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endforeach()
endfunction()

# flyball_embed(target header files...): each file becomes a string in the header. report.js is k_report_js.
function(flyball_embed target header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(strings "#pragma once\n#include <string_view>\n")
  foreach(file IN LISTS ARGN)
    get_filename_component(name ${file} NAME)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${file} text)
    string(APPEND strings "inline constexpr std::string_view k_${name} = R\"flyball(${text})flyball\";\n")
  endforeach()
  file(CONFIGURE OUTPUT generated/${header} CONTENT "@strings@" @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

# find_package(flyball) gives the C API as flyball::flyball and, if the scan is installed, flyball::scan.
function(_flyball_import target library)
  # The link from /lib to /usr/lib is followed before going up.
  get_filename_component(here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(prefix "${here}/../../.." ABSOLUTE)
  if(NOT TARGET ${target} AND EXISTS "${prefix}/lib/${library}")
    add_library(${target} SHARED IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${prefix}/lib/${library}"
      IMPORTED_SONAME ${library} INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
  endif()
endfunction()

_flyball_import(flyball::flyball libflyball.so.1)
_flyball_import(flyball::scan libflyball_scan.so.1)

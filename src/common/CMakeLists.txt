flyball_library(common FOLDERS base nvidia gpu printers
  LINKS fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
flyball_embed(flyball_common page_style.h printers/page.css)
foreach(library NVML CUPTI)
  if(TARGET common_test AND ${library}_INCLUDE_DIR)
    target_include_directories(common_test SYSTEM PRIVATE ${${library}_INCLUDE_DIR})
    target_compile_definitions(common_test PRIVATE FLYBALL_HAS_${library}_HEADER)
  endif()
endforeach()

if(NOT SKBUILD)
  flyball_library(cli FOLDERS cli LINKS flyball_common)
  target_link_libraries(flyball_cli PRIVATE CLI11::CLI11)
endif()

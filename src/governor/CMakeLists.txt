flyball_library(controller FOLDERS control forecast LINKS flyball_common)
set_target_properties(flyball_controller PROPERTIES FLYBALL_COMPUTES ON)
flyball_library(governor FOLDERS policy ledger safety tick verify printers service cli sim
  LINKS flyball_controller flyball_tracer SQLite3::SQLite3)
flyball_embed(flyball_governor verify_kernels.h verify/loads.ptx)
flyball_embed(flyball_governor savings_page_style.h printers/savings_page.css)
target_include_directories(flyball_governor SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_compile_definitions(flyball_governor PRIVATE FLYBALL_VERSION="${PROJECT_VERSION}")
flyball_embed(flyball_governor recorded_programs.h ${CMAKE_CURRENT_SOURCE_DIR}/sim/recorded_programs.csv)

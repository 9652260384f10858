# A driver that runs kernels, with its compiler and cuFile. They have a folder of their own, since the probe's
# stand-in driver has the same name.
standin(standin_scan_cuda libcuda.so.1 cuda.cpp)
standin(standin_scan_nvrtc libnvrtc.so.13 nvrtc.cpp)
standin(standin_scan_cufile libcufile.so.0 cufile.cpp)
standin(standin_no_direct libno_direct.so no_direct.cpp)
target_link_libraries(standin_scan_cufile PRIVATE standin_scan_cuda)
target_compile_definitions(standin_scan_nvrtc PRIVATE STANDIN_COMPILER="${CMAKE_CXX_COMPILER}"
  STANDIN_BUILTINS="${CMAKE_CURRENT_SOURCE_DIR}/builtins.h")
set_target_properties(standin_scan_cuda standin_scan_nvrtc standin_scan_cufile standin_no_direct PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins/scan)

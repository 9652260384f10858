flyball_layer(live LINKS flyball_gpu flyball_trace flyball_render)
# Its fence is against a writer in another process, which the thread sanitizer cannot see in any case.
if(FLYBALL_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(ring_reader.cpp PROPERTIES COMPILE_OPTIONS -Wno-tsan)
endif()

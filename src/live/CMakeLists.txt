flyball_layer(live LINKS flyball_gpu flyball_trace flyball_render)
# Its fence is against a writer in another process, which the thread sanitizer cannot see in any case.
set_source_files_properties(ring_reader.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)

hlo_program(hlo-fuzz-readers "readers.cc;mutator.cc;wire_mutator.cc" hlo_proto hlo_transforms)
if(HLO_SANITIZE MATCHES "fuzzer")
  target_link_options(hlo-fuzz-readers PRIVATE -fsanitize=fuzzer)
  # Tracing the mutators' own comparisons would only slow them.
  set_source_files_properties(mutator.cc wire_mutator.cc PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link SKIP_PRECOMPILE_HEADERS ON)
else()
  target_sources(hlo-fuzz-readers PRIVATE replay.cc)
endif()

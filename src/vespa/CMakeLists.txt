add_component(vespa USES opt)
# They read and write each number of a forest.
set_source_files_properties(parse.cpp print.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)

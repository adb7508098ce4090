find_library(XXHASH_LIBRARY xxhash REQUIRED)
add_component(io USES tensor LINKS protobuf::libprotobuf simdjson::simdjson ${XXHASH_LIBRARY})
# All printed scores pass through its loop over bytes.
set_source_files_properties(escape.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ON)

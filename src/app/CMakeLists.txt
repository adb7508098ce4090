find_library(LZ4_LIBRARY lz4 REQUIRED)
find_package(pugixml REQUIRED GLOBAL)
add_component(app USES vespa io LINKS pugixml::pugixml simdjson::simdjson ${LZ4_LIBRARY})
# Only these loop over cells.
set_source_files_properties(constants/json.cpp constants/tbf.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)

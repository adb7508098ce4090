find_library(LZ4_LIBRARY lz4 REQUIRED)
add_component(package USES app
  LINKS protobuf::libprotobuf simdjson::simdjson ${LZ4_LIBRARY})

protobuf_generate(TARGET onnx2expr_package
  PROTOS ${PROJECT_SOURCE_DIR}/proto/manifest.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto)
target_include_directories(onnx2expr_package SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Only these loop over cells.
set_source_files_properties(constants/json.cpp constants/tbf.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)

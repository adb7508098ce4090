find_library(LZ4_LIBRARY lz4 REQUIRED)
add_component(emit USES expr io
  LINKS protobuf::libprotobuf simdjson::simdjson ${LZ4_LIBRARY})

protobuf_generate(TARGET onnx2expr_emit
  PROTOS ${PROJECT_SOURCE_DIR}/proto/manifest.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto)
target_include_directories(onnx2expr_emit SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# Only these loop over cells.
set_source_files_properties(constants_json.cpp constants_tbf.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# All printed scores pass through its loop over bytes.
set_source_files_properties(escape.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

add_component(verify USES ops package data
  LINKS ${CMAKE_DL_LIBS} protobuf::libprotobuf)

protobuf_generate(TARGET onnx2expr_verify
  PROTOS ${PROJECT_SOURCE_DIR}/proto/report.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto)
target_include_directories(onnx2expr_verify SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

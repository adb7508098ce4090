add_component(package USES app LINKS protobuf::libprotobuf)

protobuf_generate(TARGET onnx2expr_package
  PROTOS ${PROJECT_SOURCE_DIR}/proto/manifest.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto)
target_include_directories(onnx2expr_package SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

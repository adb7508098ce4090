find_package(libzip REQUIRED GLOBAL)
add_component(verify USES ops opt emit
  LINKS ${CMAKE_DL_LIBS} protobuf::libprotobuf simdjson::simdjson libzip::zip)

protobuf_generate(TARGET onnx2expr_verify
  PROTOS ${PROJECT_SOURCE_DIR}/proto/report.proto IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto)
target_include_directories(onnx2expr_verify SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_suite(package test_support simdjson::simdjson ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

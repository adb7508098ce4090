add_suite(load test_files test_onnx_text ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

add_suite(ops test_support ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

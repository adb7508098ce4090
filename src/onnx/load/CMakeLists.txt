add_component(load USES tensor LINKS ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

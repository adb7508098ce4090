find_package(nlohmann_json REQUIRED GLOBAL)
add_component(load USES tensor LINKS ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)

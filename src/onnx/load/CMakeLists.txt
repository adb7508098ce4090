find_package(nlohmann_json REQUIRED GLOBAL)
add_component(load USES tensor LINKS ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
# It loops over each byte of a forest's file.
set_source_files_properties(trainers/json.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)

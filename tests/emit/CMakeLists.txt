add_suite(emit onnx2expr_emit test_files simdjson::simdjson)

add_suite(stored onnx2expr_api test_files test_onnx_text test_peer)

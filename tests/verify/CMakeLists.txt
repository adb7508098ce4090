add_suite(verify test_support onnx2expr_api)

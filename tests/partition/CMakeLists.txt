add_suite(partition test_support onnx2expr_api)

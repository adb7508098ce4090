add_suite(app test_files test_onnx_text onnx2expr_api)

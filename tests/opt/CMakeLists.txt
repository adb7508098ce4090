add_suite(opt test_expressions onnx2expr_opt)

add_suite(io test_files onnx2expr_io)

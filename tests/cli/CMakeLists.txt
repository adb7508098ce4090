add_suite(cli test_files test_onnx_text onnx2expr_io)
add_dependencies(cli_tests onnx2expr_cli)

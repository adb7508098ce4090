add_suite(cli test_ml_models)
add_dependencies(cli_tests onnx2expr_cli)

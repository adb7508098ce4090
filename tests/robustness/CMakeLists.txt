add_suite(robustness test_ml_models onnx2expr_api)
target_sources(robustness_tests PRIVATE ../../tools/cli/output_file.cpp ../../tools/cli/console.cpp)
target_include_directories(robustness_tests PRIVATE ${PROJECT_SOURCE_DIR}/tools)

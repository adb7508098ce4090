# Free of Catch2, so that the benchmarks and the Vespa harnesses read the same cases.
add_library(test_model_cases STATIC cases/cases.cpp)
target_include_directories(test_model_cases PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_model_cases PUBLIC onnx2expr_load PRIVATE simdjson::simdjson)

add_suite(models test_model_cases test_support onnx2expr_api)

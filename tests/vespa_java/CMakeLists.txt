add_test_library(java_harness "client/jvm.cpp;client/serving.cpp;client/sources.cpp" protobuf::libprotobuf test_files onnx2expr_tensor)
protobuf_generate(TARGET java_harness PROTOS ${CMAKE_CURRENT_SOURCE_DIR}/judge.proto)
target_include_directories(java_harness SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})

# It needs a JVM, so `tools/dev java` runs it, and ctest only lists it.
add_suite(vespa_java java_harness onnx2expr_api node_cases test_files test_onnx_text test_peer test_ml_models test_variable_graphs)
file(GLOB generator CONFIGURE_DEPENDS random/*.cpp)
target_sources(vespa_java_tests PRIVATE ${generator} ../package/programs.cpp ../package/deep_models.cpp)
add_dependencies(vespa_java_tests onnx2expr_cli)
set_tests_properties(vespa_java PROPERTIES DISABLED TRUE)

add_executable(vespa_java_bench EXCLUDE_FROM_ALL bench/main.cpp ${PROJECT_SOURCE_DIR}/tools/vespa/patch_model.cpp)
target_include_directories(vespa_java_bench PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(vespa_java_bench PRIVATE java_harness onnx2expr_api test_files test_peer ONNX::onnx_proto)

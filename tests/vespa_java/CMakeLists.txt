# It needs a JVM, so `tools/dev java` runs it, and ctest only lists it.
add_suite(vespa_java onnx2expr_api node_cases test_files test_onnx_text test_peer test_ml_models test_variable_graphs protobuf::libprotobuf)
file(GLOB generator CONFIGURE_DEPENDS random/*.cpp)
target_sources(vespa_java_tests PRIVATE ${generator} ../package/programs.cpp ../package/deep_models.cpp)
add_dependencies(vespa_java_tests onnx2expr_cli)
protobuf_generate(TARGET vespa_java_tests PROTOS ${CMAKE_CURRENT_SOURCE_DIR}/judge.proto)
target_include_directories(vespa_java_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(vespa_java PROPERTIES DISABLED TRUE)

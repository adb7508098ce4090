function(add_test_library name source)
  add_library(${name} STATIC ${source})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PUBLIC ${ARGN} PRIVATE Catch2::Catch2)
  use_precompiled(${name} test_headers)
endfunction()

# One library for each header, so that a suite builds only the parts of the project that it tests.
add_test_library(test_files files.cpp)
add_test_library(test_onnx_text onnx_text.cpp onnx2expr_load)
target_link_libraries(test_onnx_text PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
add_test_library(test_meaning meaning.cpp onnx2expr_ir)
add_test_library(test_expressions "budget.cpp;harness.cpp;random_expression.cpp;raw_values.cpp;reference.cpp"
                 test_meaning onnx2expr_vespa hwy::hwy)
# The reference visits every cell of every case.
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
add_test_library(test_support models.cpp test_meaning test_files test_onnx_text onnx2expr_verify)
add_test_library(test_peer "peer.cpp;tree_documents.cpp" onnx2expr_verify test_model_cases)
add_test_library(test_variable_graphs variable_graph.cpp test_support)
add_test_library(test_ml_models ml_models.cpp test_support)

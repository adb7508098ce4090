# The models come from the tests' readers.
if(NOT ONNX2EXPR_TESTS)
  return()
endif()

find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx2expr_bench EXCLUDE_FROM_ALL ${sources})
target_compile_options(onnx2expr_bench PRIVATE -O1)
target_link_libraries(onnx2expr_bench PRIVATE
  onnx2expr_api tool_timing test_model_cases test_onnx_text onnxruntime::onnxruntime TBB::tbb CLI11::CLI11)

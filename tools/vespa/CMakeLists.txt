set(ONNX2EXPR_VESPA "" CACHE PATH "A Vespa build to check and time programs in: a prefix with include/ and lib/")
if(NOT ONNX2EXPR_TESTS)
  return()  # The tool reads its cases with the tests' readers.
endif()

# All but rank_program.cpp compiles without Vespa, so the linters can always read it.
find_package(CLI11 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/rank_program.cpp$")
add_library(in_vespa_commands OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(in_vespa_commands SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_options(in_vespa_commands PUBLIC -O1)
target_link_libraries(in_vespa_commands PUBLIC
  onnx2expr_api test_files test_onnx_text test_peer node_cases tool_timing CLI11::CLI11 ONNX::onnx_proto protobuf::libprotobuf)
if(NOT ONNX2EXPR_VESPA)
  return()
endif()

add_executable(in_vespa rank_program.cpp)
target_link_libraries(in_vespa PRIVATE in_vespa_commands)
target_include_directories(in_vespa SYSTEM PRIVATE ${ONNX2EXPR_VESPA}/include)
# Vespa's headers include LLVM's, but only Vespa calls it.
target_compile_definitions(in_vespa PRIVATE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
foreach(name vespa_searchlib vespaeval vespalib)
  find_library(${name}_library ${name} PATHS ${ONNX2EXPR_VESPA} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH REQUIRED)
  target_link_libraries(in_vespa PRIVATE ${${name}_library})
endforeach()

add_subdirectory(content_node)

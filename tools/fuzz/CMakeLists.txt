# Each file here is a libFuzzer target, fuzz_<file>. `tools/dev fuzz` builds them with Clang, in a folder of their own.
option(ONNX2EXPR_FUZZ "Build the fuzz targets" OFF)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)

if(NOT ONNX2EXPR_FUZZ)
  # Only so that the linter knows how to compile them.
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(fuzz_sources PRIVATE ..)
  target_link_libraries(fuzz_sources PRIVATE onnx2expr_api ONNX::onnx_proto protobuf::libprotobuf)
  return()
endif()

function(add_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  # With the sanitized tests, each target runs its seeds once.
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} -runs=0 ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
endfunction()

add_fuzzer(expression onnx2expr_package)
add_fuzzer(package onnx2expr_package)
add_fuzzer(application onnx2expr_app)
add_fuzzer(data onnx2expr_api)
target_sources(fuzz_data PRIVATE ../cli/options.cpp)
target_include_directories(fuzz_data PRIVATE ..)
add_fuzzer(model onnx2expr_api ONNX::onnx_proto protobuf::libprotobuf)
add_fuzzer(trainer onnx2expr_load)

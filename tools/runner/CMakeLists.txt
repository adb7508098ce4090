# The only program of ours that links ONNX Runtime. The library starts it, from libexec/ beside its own folder.
find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx2expr_runner ${sources})
set_target_properties(onnx2expr_runner PROPERTIES
  OUTPUT_NAME onnx2expr-runner RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(onnx2expr_runner PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(onnx2expr_runner PRIVATE onnxruntime::onnxruntime Threads::Threads)
# A sanitizer would reserve more memory than the runner may use, and take over its crashes.
target_compile_options(onnx2expr_runner PRIVATE -O2 -fno-sanitize=all)
target_link_options(onnx2expr_runner PRIVATE -fno-sanitize=all)
add_dependencies(onnx2expr_verify onnx2expr_runner)

find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx2expr_cli ${sources})
set_target_properties(onnx2expr_cli PROPERTIES OUTPUT_NAME onnx2expr)
target_link_libraries(onnx2expr_cli PRIVATE onnx2expr_api CLI11::CLI11)
target_compile_options(onnx2expr_cli PRIVATE $<$<CONFIG:Release>:-O1>)
# Parsing a command line takes no time, and compiling CLI11 with optimization does.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)

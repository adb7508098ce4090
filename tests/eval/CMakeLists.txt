find_package(LibLZMA REQUIRED)

add_suite(eval onnx2expr_eval test_files hwy::hwy simdjson::simdjson LibLZMA::LibLZMA)
# The reference visits every cell of every case.
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O1)

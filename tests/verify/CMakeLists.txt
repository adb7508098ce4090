find_package(libzip REQUIRED)
add_suite(verify test_support onnx2expr_api libzip::zip)

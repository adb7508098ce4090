find_package(libzip REQUIRED)
add_suite(data test_support onnx2expr_api libzip::zip)

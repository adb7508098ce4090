find_package(LibLZMA REQUIRED)

add_suite(eval test_expressions test_files hwy::hwy simdjson::simdjson LibLZMA::LibLZMA)

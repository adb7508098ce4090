add_suite(package test_support simdjson::simdjson)

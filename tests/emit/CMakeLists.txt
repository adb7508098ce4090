add_suite(emit test_support simdjson::simdjson)

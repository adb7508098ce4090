add_suite(golden test_support)

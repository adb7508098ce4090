add_suite(ml test_support)

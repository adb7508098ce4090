add_suite(graph test_support)

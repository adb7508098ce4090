add_suite(differential test_support)

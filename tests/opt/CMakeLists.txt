add_suite(opt test_expressions)

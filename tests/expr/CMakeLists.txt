add_suite(expr test_expressions)

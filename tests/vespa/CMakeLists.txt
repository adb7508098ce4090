add_suite(vespa test_expressions)

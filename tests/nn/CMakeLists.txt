add_suite(nn test_support)

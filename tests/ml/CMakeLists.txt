add_suite(ml test_ml_models)

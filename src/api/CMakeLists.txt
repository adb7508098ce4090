add_component(api USES verify)
set_source_files_properties(compile.cpp PROPERTIES COMPILE_DEFINITIONS ONNX2EXPR_VERSION="${PROJECT_VERSION}")

add_component(api USES verify partition)
set_source_files_properties(compile.cpp PROPERTIES COMPILE_DEFINITIONS ONNX2EXPR_VERSION="${PROJECT_VERSION}")

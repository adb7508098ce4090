# It needs more of Vespa than in_vespa does, so a build without these libraries still serves for that one.
foreach(name searchcore_matching searchcore_attribute searchcore_pcommon searchcore_documentmetastore
             vespa_searchlib vespa_document vespa_configdefinitions vespa_config vespaeval vespalib vespalog)
  find_library(library ${name} PATHS ${ONNX2EXPR_VESPA} PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH NO_CACHE)
  if(NOT library)
    message(STATUS "${ONNX2EXPR_VESPA} has no library ${name}, so `tools/dev vespa apps` cannot run")
    return()
  endif()
  list(APPEND libraries ${library})
  unset(library)
endforeach()

add_executable(content_node EXCLUDE_FROM_ALL attributes.cpp main.cpp profiles.cpp ../runtime_choice.cpp)
target_compile_options(content_node PRIVATE -O0)
target_include_directories(content_node SYSTEM PRIVATE ${ONNX2EXPR_VESPA}/include ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(content_node PRIVATE ${libraries})

# The library and the headers are found apart: Microsoft's wheel has no headers, and its C API serves older ones.
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)

add_library(onnxruntime::onnxruntime SHARED IMPORTED)
file(REAL_PATH ${ONNXRUNTIME_LIBRARY} onnxruntime_file)
set_target_properties(onnxruntime::onnxruntime PROPERTIES
  IMPORTED_LOCATION ${onnxruntime_file} INTERFACE_INCLUDE_DIRECTORIES ${ONNXRUNTIME_INCLUDE_DIR})

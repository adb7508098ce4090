add_library(tool_timing STATIC EXCLUDE_FROM_ALL timing.cpp)
target_include_directories(tool_timing PUBLIC ${PROJECT_SOURCE_DIR}/tools)

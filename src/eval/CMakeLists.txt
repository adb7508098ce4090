find_package(Eigen3 REQUIRED NO_MODULE)

add_component(eval HOT USES ir LINKS hwy::hwy TBB::tbb $<BUILD_INTERFACE:Eigen3::Eigen>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(kernels/large_product.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma" SKIP_PRECOMPILE_HEADERS ON)
endif()

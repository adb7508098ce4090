#include "runtime_choice.hpp"

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <cstdio>
#include <cstdlib>

/// All of ONNX Runtime is reached through this function, and Vespa finds ours before that of any library.
const OrtApiBase* ORT_API_CALL OrtGetApiBase() NO_EXCEPTION {
  const char* path = std::getenv(onnx2expr::in_vespa::kRuntimeVariable);
  void* library = path == nullptr ? RTLD_NEXT : dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, "OrtGetApiBase");
  if (entry == nullptr) {
    std::fprintf(stderr, "error: cannot load ONNX Runtime: %s\n", dlerror());
    std::_Exit(EXIT_FAILURE);
  }
  return reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
}

const char* onnx2expr::in_vespa::runtime_version() { return OrtGetApiBase()->GetVersionString(); }

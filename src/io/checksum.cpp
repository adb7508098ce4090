#include "io/checksum.hpp"

#include <xxhash.h>

#include <memory>
#include <new>

#include "tensor/fail.hpp"

namespace onnx2expr::io {

std::string checksum_of(const Content& content) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), &XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  content([&](std::string_view piece) { XXH3_64bits_update(state.get(), piece.data(), piece.size()); });
  return text("{:016x}", XXH3_64bits_digest(state.get()));
}

}  // namespace onnx2expr::io

#include "emit/ledger.hpp"

#include <xxhash.h>

#include <memory>
#include <new>
#include <sstream>

#include "emit/files.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::emit {
namespace {

/// Hands the pieces on to `sink`, if there is one.
std::string checksum_of(const Content& content, const Sink& sink = {}) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), &XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  content([&](std::string_view piece) {
    XXH3_64bits_update(state.get(), piece.data(), piece.size());
    if (sink) sink(piece);
  });
  return text("{:016x}", XXH3_64bits_digest(state.get()));
}

}  // namespace

Ledger Ledger::read(const std::string& directory, const std::string& path) {
  Ledger ledger;
  if (!exists_in(directory, path)) return ledger;
  std::istringstream lines(read_from(directory, path));
  for (std::string checksum, file; lines >> checksum >> file;) ledger.checksums_[file] = checksum;
  return ledger;
}

Content Ledger::recording(const std::string& path, const Content& content) {
  return [this, path, content](const Sink& sink) { checksums_[path] = checksum_of(content, sink); };
}

void Ledger::keep(const std::string& path, const Ledger& earlier) {
  if (earlier.lists(path)) checksums_[path] = earlier.checksums_.at(path);
}

bool Ledger::is_unchanged(const std::string& directory, const std::string& path) const {
  return lists(path) && exists_in(directory, path) &&
         checksum_of(content_in(directory, path)) == checksums_.at(path);
}

std::string Ledger::text() const {
  std::string lines;
  for (const auto& [path, checksum] : checksums_) lines += onnx2expr::text("{}  {}\n", checksum, path);
  return lines;
}

}  // namespace onnx2expr::emit

#include "emit/ledger.hpp"

#include <xxhash.h>

#include <sstream>

#include "emit/files.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::emit {
namespace {

std::string checksum_of(std::string_view content) {
  return text("{:016x}", XXH3_64bits(content.data(), content.size()));
}

}  // namespace

Ledger Ledger::read(const std::string& directory, const std::string& path) {
  Ledger ledger;
  if (!exists_in(directory, path)) return ledger;
  std::istringstream lines(read_from(directory, path));
  for (std::string checksum, file; lines >> checksum >> file;) ledger.checksums_[file] = checksum;
  return ledger;
}

void Ledger::record(const std::string& path, std::string_view content) {
  checksums_[path] = checksum_of(content);
}

void Ledger::keep(const std::string& path, const Ledger& earlier) {
  if (earlier.lists(path)) checksums_[path] = earlier.checksums_.at(path);
}

bool Ledger::is_unchanged(const std::string& directory, const std::string& path) const {
  return lists(path) && exists_in(directory, path) &&
         checksum_of(read_from(directory, path)) == checksums_.at(path);
}

std::string Ledger::text() const {
  std::string lines;
  for (const auto& [path, checksum] : checksums_) lines += onnx2expr::text("{}  {}\n", checksum, path);
  return lines;
}

}  // namespace onnx2expr::emit

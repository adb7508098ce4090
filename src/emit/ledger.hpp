#pragma once

#include <map>
#include <string>

#include "emit/content.hpp"

namespace onnx2expr::emit {

/// The files that were written for one model, each with a checksum: it tells them from the user's.
class Ledger {
 public:
  /// Empty if the package has no such file.
  static Ledger read(const std::string& directory, const std::string& path);

  /// The same content, which is recorded as it is written.
  Content recording(const std::string& path, const Content& content);
  /// Takes over what `earlier` holds of a file, if anything.
  void keep(const std::string& path, const Ledger& earlier);

  bool lists(const std::string& path) const { return checksums_.contains(path); }
  /// Whether the file is there, and as it was written.
  bool is_unchanged(const std::string& directory, const std::string& path) const;
  /// By path.
  const std::map<std::string, std::string>& checksums() const { return checksums_; }

  std::string text() const;

 private:
  std::map<std::string, std::string> checksums_;
};

}  // namespace onnx2expr::emit

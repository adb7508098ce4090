#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/content.hpp"

namespace onnx2expr::package {

/// The checksum of a package's file with this content. That of a text file leaves out carriage returns, which
/// we never write and a checkout may add.
std::string file_checksum(const std::string& path, const io::Content& content);

/// The files that were written for one model, each with a checksum: it tells them from the user's. While a
/// model is being replaced, its ledger holds the old one and the new one.
struct Ledger {
  /// By path.
  std::map<std::string, std::set<std::string>> checksums;
  /// What the model was compiled from, as `origin_of` gives it. The earliest packages have none.
  std::set<std::string> origins;

  /// Empty if the package has no such file.
  static Ledger read(const std::string& directory, const std::string& path);

  void add(const Ledger& other);
  /// Takes over what `earlier` holds of a file, if anything.
  void keep(const std::string& path, const Ledger& earlier);

  bool lists(const std::string& path) const { return checksums.contains(path); }
  /// Whether the file is there, and as it was written.
  bool is_unchanged(const std::string& directory, const std::string& path) const;

  std::string text() const;
};

/// Those of `paths` that a schema or a profile of the application mentions. The profiles that `replaced`
/// lists do not count.
std::set<std::string> files_in_use(const std::string& directory, const std::vector<std::string>& paths,
                                   const Ledger& replaced);

}  // namespace onnx2expr::package

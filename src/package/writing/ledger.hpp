#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/content.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::package {

/// The checksum of a package's file with this content. That of a text file leaves out carriage returns, which
/// we never write and a checkout may add.
std::string file_checksum(const std::string& path, const io::Content& content);

/// One line that says where a model came from. It tells a retrained model from another one whose file gives
/// the same name. It is the path from the package to the model's file, which another checkout shares. A model
/// with no file is known by the names of its inputs and outputs.
std::string origin_of(const RankProfile& profile, const std::string& model_file,
                      const std::string& directory);

/// Whether an origin that was recorded elsewhere, or through other links, still means this file.
bool leads_to(const std::string& origin, const std::string& model_file, const std::string& directory);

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

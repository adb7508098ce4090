#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/content.hpp"

namespace onnx2expr::migration {

/// Lists the files of a migrated application with their checksums.
inline constexpr const char* kLedgerFile = "onnx2expr/migrated.sums";

/// Puts `text` in place of the bytes from `begin` to `end`.
struct Edit {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string text;

  auto operator<=>(const Edit&) const = default;
};

/// By path. An edit that is listed twice is made once.
using Edits = std::map<std::string, std::vector<Edit>>;

/// An application's files, with changes that are not on the disk. Paths are relative to its root.
struct Tree {
  struct File {
    /// The absolute path of the file that it stands for; empty for a new one.
    std::string origin;
    /// Empty while it is the same as that.
    io::Content changed;
  };

  std::map<std::string, File> files;

  /// Follows links, and leaves out the folder of version control.
  static Tree read(const std::string& directory);

  io::Content content(const std::string& path) const;
  std::string text(const std::string& path) const { return io::bytes_of(content(path)); }
  /// The schemas, profiles and expression files.
  std::vector<std::string> sources() const;
  void apply(const Edits& edits);
};

/// A tree in a temporary folder, for code that reads an application from the disk.
class View {
 public:
  explicit View(const Tree& tree);
  ~View();
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  const std::string& directory() const { return directory_; }
  void put(const std::string& path, const io::Content& content) const;
  void remove(const std::string& path) const;

 private:
  std::string place_for(const std::string& path) const;
  void clean_up() const;

  std::string directory_;
};

}  // namespace onnx2expr::migration

#pragma once

#include <set>
#include <span>
#include <string>

#include "api/migrate/tree.hpp"
#include "api/migrate/uses.hpp"

namespace onnx2expr::migration {

/// Gives out the starts of names, such that no name with one start is the user's or has another.
class Prefixes {
 public:
  explicit Prefixes(const Tree& tree);
  std::string take(const app::ModelName& model);

 private:
  /// In lower case, as files are compared on some systems.
  std::set<std::string> words_;
  std::set<std::string> taken_;
};

/// Puts the compiled models into their profiles, and their functions in place of the calls. The uses of a
/// family follow each other. The tree then refers to them.
void rewrite(Tree& tree, std::span<const Use> uses, Prefixes& prefixes);

}  // namespace onnx2expr::migration

#pragma once

#include <map>
#include <string>

#include "api/migrate/tree.hpp"
#include "app/schema.hpp"

/// The text that goes into a profile of the user's, between two comments that let a later run take it out.
namespace onnx2expr::migration {

struct Block {
  /// Whole lines, indented for a profile that starts in the first column.
  std::string body;
  /// The call of a model that each function took the place of.
  std::map<std::string, std::string> calls;
};

/// Puts the block at the end of the profile, with its indentation and its line ends.
Edit insertion_of(const Block& block, const app::Span& profile);

/// The application as it was before it was migrated. Throws if that would lose an edit.
Tree without_blocks(Tree tree);

}  // namespace onnx2expr::migration

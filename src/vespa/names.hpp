#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace onnx2expr::vespa {

/// Names the function by which a very deep profile resolves its stages in order.
inline constexpr std::string_view kStagesHint = "stages_in_order";

/// Throws unless the name suits a rank profile. `option` is the one that gave it.
void require_profile_name(const std::string& name, std::string_view option);

/// Tells a rank feature or a function, such as "bm25(title)", from an expression, such as "log(age)".
bool is_feature_name(std::string_view text);

/// What Vespa calls an input or an output of an `onnx-model` that the block does not name.
std::string onnx_name(std::string name);

/// A rank feature or a call of a function, taken apart. It points into the text.
struct Reference {
  std::string_view name;
  std::vector<std::string_view> arguments;
  /// What follows the first dot, such as "weight" in "attribute(tags,k).weight".
  std::string_view output;
};

/// Nothing for any other expression.
std::optional<Reference> reference_in(std::string_view text);

/// A word in expression text, with what follows it in parentheses.
struct Mention {
  std::string word;
  bool is_call = false;
  /// The first argument of a call, if that is a single word.
  std::string argument;
};

/// The words of an expression, outside strings and feature outputs.
std::vector<Mention> mentions_in(std::string_view expression);

/// Gives out names that start with a model's, and that differ from all others even as names of files.
class NameTable {
 public:
  explicit NameTable(const std::string& model);

  void reserve(std::string_view name);
  /// `hint` is any text.
  std::string take(std::string_view hint);
  /// `stem` followed by 1, 2, ...
  std::string take_numbered(std::string_view stem);
  bool is_free(std::string_view hint) const;

 private:
  std::string prefixed(std::string_view hint) const;
  std::string first_free(const std::string& stem, int lowest_number);

  std::string prefix_;
  /// In lower case.
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> last_numbers_;
};

}  // namespace onnx2expr::vespa

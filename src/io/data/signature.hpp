#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "app/resolve.hpp"
#include "eval/evaluator.hpp"
#include "io/data/ragged.hpp"
#include "onnx2expr/profile.hpp"

namespace onnx2expr::io {

/// Where Vespa takes the value of a feature from. It is a leaf, or has a formula over leaves, or an obstacle.
struct Origin {
  std::optional<app::Leaf> leaf;
  /// Its position among the results of `Signature::compute`.
  std::optional<std::size_t> formula;
  /// The inputs that hold the formula's leaves.
  std::vector<std::size_t> operands;
  /// Why it cannot be computed, so that only the data can give it.
  std::string obstacle;
  /// It is a field that `Feeder` fills, which only a feed has, and any document may lack.
  bool is_stored = false;
};

/// All that data may give for a program: its inputs, and the leaves that their features are computed from.
class Signature {
 public:
  /// `scope` is where the profile's features stand. A field or a query input that it lacks gets the type that
  /// the profile gives it.
  explicit Signature(const RankProfile& profile, app::Scope scope = {});

  /// Lets a hit give the inputs and the features that functions of the program only pass on.
  void add_functions_of(const ir::Program& program);

  /// Lets a hit, which has only the hash of a string, give those in the vocabularies of these inputs.
  void add_vocabularies(std::span<const ir::Input> inputs);

  /// Those that the program does not read are ignored.
  void mark_stored(std::span<const RankProfile::Stored> fields);

  /// For an application that cannot be read, so that the types of its fields are not known.
  void refuse_feeds(std::string reason) { reason_to_refuse_feeds_ = std::move(reason); }
  const std::string& reason_to_refuse_feeds() const { return reason_to_refuse_feeds_; }

  /// The program's own, and then one for each leaf of a formula.
  const std::vector<RankProfile::Input>& inputs() const { return inputs_; }
  std::span<const RankProfile::Input> own_inputs() const { return std::span(inputs_).first(own_inputs_); }
  const RaggedInputs& ragged() const { return ragged_; }
  const Origin& origin(const std::string& feature) const { return origins_.at(feature); }
  bool reads(const std::string& feature) const { return origins_.contains(feature); }
  /// The functions that return the cells of an input, or one of its features.
  std::vector<std::string> functions_for(std::size_t input, const std::string& feature) const;

  /// As in RankProfile.
  const std::vector<std::string>& onnx_inputs() const { return onnx_inputs_; }
  const std::vector<RankProfile::Mask>& masks() const { return masks_; }
  bool has_score() const { return has_score_; }
  std::int64_t output_cells() const { return output_cells_; }

  /// The type of the documents that the profile ranks; empty outside a package.
  const std::string& document_type() const { return document_type_; }
  bool has_schema(const std::string& name) const { return schemas_.contains(name); }
  bool has_field(const std::string& name) const { return fields_.contains(name); }

  /// What expressions see for strings, which each of the features gives in turn. Numbers stay as they are.
  Tensor as_numbers(const Tensor& values, std::span<const std::string> features) const;
  /// The value of each formula, from numbers for each leaf. All hold one document's cells, or those of many.
  std::vector<Tensor> compute(std::span<const Tensor> leaves, int threads) const;
  /// The strings that the formulas and the program hold, by their `string_value`.
  const std::map<double, std::string>& strings() const { return strings_; }

 private:
  void trace(const std::string& feature, const std::string& type, app::Resolver& resolver);
  void add_strings(std::span<const ir::Expr> roots);
  std::size_t input_for(const app::Leaf& leaf);

  std::vector<RankProfile::Input> inputs_;
  std::size_t own_inputs_;
  std::unordered_map<std::string, Origin> origins_;
  std::unordered_map<std::string, std::size_t> leaf_inputs_;
  /// By input and feature. The feature is empty for a function that returns several.
  std::multimap<std::pair<std::size_t, std::string>, std::string> functions_;
  std::vector<std::string> onnx_inputs_;
  std::vector<RankProfile::Mask> masks_;
  RaggedInputs ragged_;
  bool has_score_;
  std::int64_t output_cells_ = 0;
  std::string reason_to_refuse_feeds_;
  std::string document_type_;
  std::set<std::string> schemas_;
  std::set<std::string> fields_;
  ir::Program formulas_;
  std::optional<eval::Evaluator> evaluator_;
  std::map<double, std::string> strings_;
};

/// A leaf as an input of its own, named by its text.
RankProfile::Input input_of(const app::Leaf& leaf);
/// The same for the evaluator, which gets a string as its number.
ir::Input numeric_input_of(const app::Leaf& leaf);

/// The element type that holds such a value as Vespa has it.
ElementType cells_for(const ir::Type& type);
/// For a mapped type, a Ragged tensor of one empty value.
Tensor zeros_of(const ir::Type& type);

}  // namespace onnx2expr::io

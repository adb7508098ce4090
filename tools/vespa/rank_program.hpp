// A rank profile running in Vespa's own C++ rank framework. This header shows no type of Vespa's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace onnx2expr::in_vespa {

/// The number of cells in a dense type, or in one row of a mapped one. Throws if it is no type.
std::size_t cells_in(const std::string& type);

/// How many documents of this size to cycle through: enough to defeat the branch predictor, unless their
/// cells would no longer stay in the cache. A power of two.
std::size_t document_count(std::size_t cells);

/// A value's cells, flat and row-major. A scalar has the type "double".
struct Value {
  std::string type;
  std::vector<double> cells;
};

/// How a document's mapped tensor is stored, which decides what it costs to fetch.
enum class Store : std::uint8_t {
  Tensor,      ///< A tensor attribute, whose hash index Vespa builds for each fetch.
  FastSearch,  ///< One that keeps its index.
  Strings,     ///< An array or a weighted set, from which a `tensorFrom...` feature builds the tensor.
  Integers,    ///< The same, but the feature first prints each number.
};

/// A `query(name)` with a value for each query, or another feature with one for each document.
/// The values repeat when there are more documents or queries.
struct Feature {
  std::string type;
  std::vector<std::vector<double>> values;
  /// For a mapped type: the labels of each value, row by row.
  std::vector<std::vector<std::string>> labels;
  Store store = Store::Tensor;
};

/// What a deployment hands to a content node, except that functions may be called by their bare names.
struct ProfileConfig {
  struct Constant {
    std::string type;
    std::string file;
  };
  struct OnnxModel {
    std::string file;
    std::map<std::string, std::string> features;  ///< By ONNX input name.
    std::map<std::string, std::string> outputs;   ///< The suffix after `onnx(name).`, by ONNX output name.
  };

  std::map<std::string, std::string> functions;
  std::map<std::string, Constant> constants;  ///< By feature.
  std::map<std::string, OnnxModel> onnx_models;
  std::map<std::string, std::string> properties;
  std::map<std::string, Feature> features;
  /// Other names for features, replaced in the text at no cost.
  std::map<std::string, std::string> aliases;
};

/// Vespa picks an engine for each forest by its size and the profile's properties; the others override that
/// choice.
enum class TreeEngine : std::uint8_t { AsDeployed, Llvm, Vm };

struct FunctionCost {
  std::string name;
  bool per_query = false;
  double nanoseconds = 0;
  std::vector<std::string> instructions;  ///< Or the one engine that runs a function of numbers.
};

class RankProgram {
 public:
  /// Sets up a rank program for the functions in `results`. Throws Vespa's message if it rejects the profile.
  RankProgram(const ProfileConfig& config, const std::vector<std::string>& results,
              TreeEngine trees = TreeEngine::AsDeployed);
  ~RankProgram();

  /// Does all that Vespa does once for a query: decodes its tensors and runs the functions that need no
  /// document.
  void start_query(std::size_t query = 0);

  /// The value of each result, by function.
  std::map<std::string, Value> evaluate(std::size_t document);

  /// Computes one of the results for the next `count` documents, as a match thread does.
  void rank(std::size_t count, std::size_t result = 0);

  /// How Vespa runs each function, in order of execution, with the times left at zero.
  std::vector<FunctionCost> plan() const;

  /// The plan, with the time that each function takes by itself.
  std::vector<FunctionCost> profile(std::size_t rounds);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnx2expr::in_vespa

#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "onnx2expr/feed.hpp"
#include "onnx2expr/trainers.hpp"

namespace onnx2expr::cli {

/// The command line itself is wrong.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Texts = std::vector<std::string>;

/// The command line, as typed. Each `Texts` holds one value for each use of its option.
struct Arguments {
  std::string command;
  /// The model, the package or the application.
  std::string path;

  Texts dims;
  Texts shapes;
  Texts pins;
  Texts inputs;
  Texts features;
  Texts match_features;
  Texts store;
  bool retrieve = false;
  std::string score;
  bool raw = false;
  bool as_vespa = false;
  TrainerOptions trainer;
  std::string name;
  std::string onnx;
  int optimization = 1;

  std::string phase;
  int rerank_count = 0;
  Texts inherits;
  bool stateless = false;
  bool functions_only = false;
  bool match_inputs = false;
  std::string output;
  std::string schema;
  std::string constants;
  Texts forget;
  std::string manifest;
  bool no_verify = false;

  Texts data;
  Texts query;
  Texts columns;
  std::string id;
  bool no_header = false;
  bool decimal_comma = false;

  std::string expect;
  std::uint64_t seed = 0;
  std::string reproducer;
  bool json = false;

  std::optional<std::string> expression;
  Texts definitions;
  std::string save;
  std::string format;
  bool all_outputs = false;
  int threads = 0;

  Texts leave;

  bool update = false;
  int target_hits = Retriever::kUsualTargetHits;

  std::string html;
  bool rules = false;
  Texts lengths;
  bool markdown = false;

  /// Any but `--name`.
  bool has_model_options() const {
    return !(dims.empty() && shapes.empty() && pins.empty() && inputs.empty() && features.empty() &&
             match_features.empty() && store.empty() && !retrieve && score.empty() && onnx.empty() && !raw &&
             !as_vespa && trainer == TrainerOptions() && optimization > 0);
  }
};

/// Nothing, if the command line only asked for help or the version, which have then been printed.
std::optional<Arguments> parse_arguments(Texts words);

}  // namespace onnx2expr::cli

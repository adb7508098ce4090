#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "deployed.hpp"
#include "models/cases.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "verify/compare.hpp"

namespace onnx2expr::in_vespa {

inline bool is_query(const RankProfile::Input& input) { return input.features.front().starts_with("query("); }

/// Where values differ from ONNX Runtime's; "" if they agree.
std::string first_difference(const std::vector<double>& actual, const std::vector<double>& expected,
                             verify::Tolerance tolerance);

/// For a profile with `onnx()`, which is loud while it loads.
std::unique_ptr<RankProgram> load_quietly(const ProfileConfig& config,
                                          const std::vector<std::string>& results);

/// A model compiled for ranking, and written as a package.
class Contestant {
 public:
  Contestant(const testing::ModelCase& model, ModelOptions options);

  const Program& program() const { return program_; }
  const RankProfile::Output& output() const { return output_; }
  /// The score if the output has one cell. Otherwise the whole output, since `onnx()` computes all of it.
  const std::string& timed_function() const;
  /// What `explain` estimates: the score, or the whole output if there is none.
  const std::string& scored_function() const;

  void set_up(const Documents& documents);
  /// After `set_up`. Its results are the timed function, and the score.
  RankProgram& in_vespa() const { return *in_vespa_; }

 private:
  testing::TemporaryFolder folder_;
  Program program_;
  RankProfile::Output output_;
  std::unique_ptr<RankProgram> in_vespa_;
};

/// The file that `onnx()` gets.
enum class Baseline : std::uint8_t {
  /// With its shapes frozen, and only the output that is timed.
  Best,
  AsExported,
};

struct ContestOptions {
  /// If false, the query's inputs are attributes like the others, and vary with the document.
  bool bind_query = true;
  bool optimize = true;
  /// Draws the features of forests from beside their thresholds.
  bool near_thresholds = false;
};

/// A model's programs, set up in Vespa with the same documents to rank.
class Contest {
 public:
  Contest(const testing::ModelCase& model, ContestOptions options);

  const Documents& documents() const { return documents_; }
  /// As `compile` makes it by default.
  const Contestant& ours() const { return ours_; }
  /// With `--onnx never`; the same as `ours()` if that has no parts. Null if no expressions state the model.
  const Contestant* expressions() const;

  /// The same model through `onnx()`, on the same documents. Throws unless it gives our values on all of
  /// them.
  std::unique_ptr<RankProgram> make_baseline(Baseline baseline);
  /// What is unusual about the baseline, each remark after a space.
  const std::string& remarks() const { return remarks_; }

 private:
  ProfileConfig baseline_config(const std::string& file) const;
  std::unique_ptr<RankProgram> load_baseline(const load::Model& model, Baseline baseline);
  std::vector<double> values_of(RankProgram& program, const std::string& function) const;
  std::vector<double> onnx_runtime_values(const load::Model& model) const;

  testing::ModelCase model_;
  testing::TemporaryFolder folder_;
  Contestant ours_;
  std::optional<Contestant> expressions_;
  Documents documents_;
  std::string remarks_;
};

}  // namespace onnx2expr::in_vespa

#pragma once

#include <memory>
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
std::unique_ptr<RankProgram> load_quietly(const ProfileConfig& config, const std::string& result);

/// A model compiled for ranking, and set up in Vespa with documents to rank.
class Contestant {
 public:
  /// With `bind_query` false, the query's inputs are attributes like the others, and vary with the document.
  Contestant(const testing::ModelCase& model, bool bind_query, bool optimize, bool near_thresholds);

  const Program& program() const { return program_; }
  const Documents& documents() const { return documents_; }
  /// Its results are the function to time beside `onnx()`, and the score.
  RankProgram& ours() { return *ours_; }

  /// The same model through `onnx()`, on the same documents. Throws unless it gives our values on all of
  /// them.
  std::unique_ptr<RankProgram> make_baseline();
  /// What is unusual about the baseline, each remark after a space.
  const std::string& remarks() const { return remarks_; }

 private:
  ProfileConfig baseline_config(const std::string& file) const;
  std::unique_ptr<RankProgram> load_baseline(const load::Model& model);
  std::vector<double> values_of(RankProgram& program, const std::string& function) const;
  std::vector<double> onnx_runtime_values(const load::Model& model) const;

  testing::ModelCase model_;
  testing::TemporaryFolder folder_;
  Program program_;
  RankProfile::Output output_;
  /// The score if the output has one cell. Otherwise the whole output, since `onnx()` computes all of it.
  std::string timed_function_;
  Documents documents_;
  std::unique_ptr<RankProgram> ours_;
  std::string remarks_;
};

}  // namespace onnx2expr::in_vespa

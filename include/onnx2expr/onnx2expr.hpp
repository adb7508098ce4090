#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/data.hpp"
#include "onnx2expr/error.hpp"
#include "onnx2expr/explanation.hpp"
#include "onnx2expr/options.hpp"
#include "onnx2expr/output_file.hpp"
#include "onnx2expr/package.hpp"
#include "onnx2expr/profile.hpp"
#include "onnx2expr/report.hpp"
#include "onnx2expr/tensor.hpp"

/// Every function here reports a failure as an Error, and none prints or exits.
namespace onnx2expr {

/// The library that trained a model, as a further reference.
struct Trainer {
  /// For example "LightGBM 4.7.0".
  std::string name;
  /// The model's output for documents, which are laid out as those of `sample_inputs`.
  std::function<Tensor(const NamedTensors& documents)> predict;
};

struct VerifyOptions {
  /// Documents in files, in memory (as `evaluate` and `evaluate_table` take them), or else seeded ones.
  DataOptions data;
  NamedTensors inputs;
  std::optional<Table> table;
  std::uint64_t seed = 0;
  /// On a mismatch, the folder to write the smallest model and input that still show it to.
  std::string reproducer;
  /// Gives the expected values, unless the documents bring their own.
  std::optional<Trainer> trainer;
};

struct CompileOptions {
  ModelOptions model;
  /// With no name, the profile takes that of the model's file, and replaces no model from another file.
  ProfileOptions profile{.name = ""};
  /// Where the program is to be written, if that is known. Without it, the profile holds its own constants.
  /// With it, the options of the model that is replaced fill in those that are left at their defaults.
  std::optional<PackageOptions> package;
  /// Compares the written text with ONNX Runtime. Throws if they differ, or if the score never varies.
  bool verify = true;
  /// Refuses expressions alone if their phase is estimated to take more than 10 seconds.
  bool limits_time = true;
  /// Files that these options were read from. No output of the program replaces one.
  std::vector<std::string> input_files;
  /// The documents to compare on. They are read only while `compile` runs.
  VerifyOptions verify_on;
  /// Adds a note if `ModelOptions::store` would at least halve a document's time.
  bool suggests_storing = true;
};

/// A compiled model. Copies share it, and several threads may use one at once.
class Program {
 public:
  struct State;
  explicit Program(std::shared_ptr<const State> state);

  /// The functions, constants and inputs; its `text()` is the rank profile.
  const RankProfile& profile() const;
  /// What the user should know before deploying.
  const std::vector<std::string>& notes() const;
  /// What `compile` found, unless it was told not to verify.
  const std::optional<Report>& verification() const;

  /// The files that it was made from: the model with its external data, or those of a package.
  const std::vector<std::string>& input_files() const;

  /// Writes all the files of an application package, or changes nothing. The manifest also goes to
  /// `manifest_path`, if given. Returns further notes.
  std::vector<std::string> write(const PackageOptions& package, const std::string& manifest_path = "") const;
  void write_manifest(const std::string& path) const;

  /// What each function is expected to cost in Vespa.
  Explanation explain(const ExplainOptions& options = {}) const;

  /// Compares the written text with ONNX Runtime. A mismatch is a verdict, not an Error.
  Report verify(const VerifyOptions& options = {}) const;

  /// Evaluates the written text, with one tensor for each of `profile().inputs`. An input whose leading axis
  /// is N where the program has 1 holds N documents, and all share the other inputs. 0 threads is all cores.
  Results evaluate(std::span<const Tensor> inputs, int threads = 0) const;
  /// The same, by input name or by feature. Values convert to the input's element type, and any input may
  /// hold N documents along an added leading axis.
  Results evaluate(const NamedTensors& inputs, int threads = 0) const;
  /// The same, with the query and the columns of `options`. A lone tensor named "" feeds the one input that
  /// the query does not give.
  Results evaluate(const NamedTensors& inputs, const DataOptions& options, int threads = 0) const;
  /// Evaluates each row. Columns are matched to inputs as those of a file are.
  Results evaluate_table(const Table& table, const DataOptions& options = {}, int threads = 0) const;
  /// Evaluates files, and hands over each block of documents in order.
  void evaluate(const DataOptions& data, const std::function<void(const Block&)>& take,
                int threads = 0) const;

  /// Random values that are valid for the model, by input name, with N documents laid out as in Results.
  NamedTensors sample_inputs(std::int64_t documents = 1, std::uint64_t seed = 0) const;

 private:
  std::shared_ptr<const State> state_;
};

/// The model is ONNX, or a file of LightGBM or XGBoost.
Program compile(const std::string& model_path, const CompileOptions& options = {});
/// From the bytes of a model that has no external data.
Program compile_bytes(std::string model, const CompileOptions& options = {});

/// Compiles one of a package's `recorded_models` again, from its file and with its options, for `write` to
/// put back. `options` overrides those.
Program recompile(const std::string& directory, const RecordedModel& model, CompileOptions options = {});

/// A model that was written earlier, or any rank profile of an application. It cannot be written again,
/// and is verified only while its recorded file is unchanged. `name` picks one of several, as "NAME" or
/// "SCHEMA.NAME". The score is that of the profile's last phase, unless `phase` chooses another.
Program open_package(const std::string& directory, const std::string& name = "",
                     std::optional<Phase> phase = std::nullopt);

/// All the blocks' documents as one block.
Block joined(const RankProfile& profile, std::span<const Block> blocks);

/// Writes all the blocks' documents as `output_N.pb`, the files of an ONNX test-data folder. It replaces
/// none of `inputs`, and no expected outputs that lie beside an `input_0.pb`.
void save_outputs(const RankProfile& profile, std::span<const Block> blocks, const std::string& directory,
                  const std::vector<std::string>& inputs = {});

/// The value of one ranking expression as a Vespa literal, such as "tensor(x[2]):[1,2]". `features` has an
/// expression for each name that it uses.
std::string evaluate_expression(std::string_view expression,
                                const std::map<std::string, std::string>& features = {});

struct Operator {
  std::string domain;
  std::string name;
  bool supported = false;
  /// For an operator that is not supported: why, and what to do.
  std::string note;
};

/// By domain and name.
std::vector<Operator> operators();
/// The same as a Markdown page.
std::string operators_page();

std::string_view version();

}  // namespace onnx2expr

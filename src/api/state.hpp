#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "eval/evaluator.hpp"
#include "io/data/signature.hpp"
#include "onnx/graph/lower.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "package/emit.hpp"
#include "package/writing/package.hpp"

namespace onnx2expr {

/// Each stage on the way from a model to its profile.
struct Compilation {
  std::shared_ptr<const load::Model> model;
  /// From `stamp_of`, when the model was read.
  std::string file_stamp;
  CompileOptions options;
  graph::Lowered lowered;
  std::shared_ptr<const vespa::Engine> engine;
  /// The plain program, with calls in place of the nodes that go to onnx().
  ir::Program placed;
  ir::Program optimized;
  /// The value of each of the profile's functions, and the call of each part, in the pool of `optimized`.
  std::vector<ir::Expr> function_values;
  std::vector<ir::Call> calls;
};

struct Program::State {
  RankProfile profile;
  std::vector<std::string> notes;
  std::optional<Report> verification;
  /// Its paths are absolute, since the working directory may change before the program is written.
  package::Run run;
  /// Of a program that was read from a package; absolute too.
  std::string directory;
  /// Empty for a program that was read from a package.
  std::optional<Compilation> compilation;
  /// Held by whatever may add nodes to the compilation's pools.
  mutable std::mutex compilation_mutex;

  /// For a package with stored fields: the same model with those as further inputs, as a feed has them.
  std::unique_ptr<State> as_fed;

  struct Shipped {
    Shipped(ir::Program text, const RankProfile& profile);

    /// As the text has it. It may read stored fields, which are none of its inputs.
    ir::Program written;
    /// The same, computing all from the inputs.
    ir::Program program;
    eval::Evaluator evaluator;
  };
  /// Parsed from the profile's text on first use.
  const Shipped& shipped() const;
  void set_shipped(const ir::Program& program);
  /// What data may give for the program; traced through the application on first use.
  const io::Signature& signature() const;
  void set_signature(io::Signature signature);
  /// Throws for a program that was read from a package. `action` says what needs the model.
  const Compilation& require_compilation(std::string_view action) const;
  /// `first_documents`, if given, gets a copy of the first of the user's documents.
  Report verify(const VerifyOptions& options, NamedTensors* first_documents = nullptr) const;

 private:
  mutable std::once_flag shipped_once_;
  mutable std::unique_ptr<Shipped> shipped_;
  mutable std::once_flag signature_once_;
  mutable std::optional<io::Signature> signature_;
};

/// What data may give for one of the application's compiled models, or for a part of it with fewer inputs.
io::Signature signature_in(const app::Application& application, const RankProfile& model);

/// Changes when the file is written or removed.
std::string stamp_of(const std::string& path);

Program compile_model(const std::shared_ptr<const load::Model>& model, const std::string& file_stamp,
                      const std::string& checksum, CompileOptions options);

}  // namespace onnx2expr

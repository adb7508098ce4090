#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "onnx/load/model.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "package/writing/package.hpp"

namespace onnx2expr {

/// Carries a model's options over from the last time that it was compiled into a package.
class Recall {
 public:
  /// Fills in the options that are left at their defaults. Without a package, or an earlier model in it,
  /// there are none.
  Recall(const load::Model& model, const package::Run& run, CompileOptions& options);
  /// The same for the options of the graph's inputs.
  void fill_inputs(const load::Graph& graph, CompileOptions& options);

  /// Runs `work`. If that fails, the message also names the options that were filled in.
  void explaining(const std::function<void()>& work) const;
  /// Those options, and all that differs from the earlier model's wiring.
  std::vector<std::string> notes(const RankProfile& compiled) const;

 private:
  /// Notes the options that `fill` adds as kept.
  void keep(CompileOptions& options, const std::function<void()>& fill);

  std::optional<RankProfile> earlier_;
  std::vector<std::string> kept_;
};

/// What the manifest records of a run.
Recipe recipe_of(const CompileOptions& options, const RankProfile& profile, const package::Run& run,
                 const std::string& checksum);

/// The model of a package, compiled again. Throws if its file has changed since.
Program source_of(const RankProfile& manifest, const std::string& directory);

/// Of these files, one after the other; empty if one of them is a pipe or a device.
std::string checksum_of_files(const std::vector<std::string>& paths);

}  // namespace onnx2expr

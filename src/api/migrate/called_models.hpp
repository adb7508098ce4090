#pragma once

#include <expected>
#include <map>
#include <string>
#include <vector>

#include "app/model_calls.hpp"
#include "app/schema.hpp"
#include "onnx/load/model.hpp"
#include "onnx2expr/error.hpp"

namespace onnx2expr::migration {

struct Ports {
  std::vector<load::ValueInfo> inputs;
  std::vector<load::ValueInfo> outputs;
  /// Where Vespa's import of a forest departs from the trainer.
  std::string departures;
};

/// Finds the model that a call means, as deployment does, and reads each file once.
class CalledModels {
 public:
  explicit CalledModels(std::string application) : application_(std::move(application)) {}

  /// Vespa makes up a block for a model that is called by its path. Throws if the profile has none.
  app::OnnxModel block_of(const app::ModelName& model, const app::Profile& profile) const;
  /// Throws if the file is missing, or is not such a model.
  const Ports& ports_of(const app::ModelName& model, const std::string& file);
  /// The features and functions that the model reads in this profile, as far as that can be told.
  std::vector<std::string> features_of(const app::ModelName& model, const app::Profile& profile);

 private:
  std::expected<Ports, Error> read(const app::ModelName& model, const std::string& file) const;

  std::string application_;
  /// By whether the call expects a forest, and by the file.
  std::map<std::pair<bool, std::string>, std::expected<Ports, Error>> ports_;
};

/// What feeds an input of the block's model.
std::string feature_for(const std::string& input, const app::ModelName& model, const app::OnnxModel& block);

}  // namespace onnx2expr::migration

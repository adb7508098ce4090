#pragma once

#include <map>
#include <string>

#include "api/migrate/called_models.hpp"
#include "app/resolve.hpp"
#include "ir/type.hpp"
#include "onnx2expr/options.hpp"

namespace onnx2expr::migration {

/// All that decides a model's compiled text, as one profile has it.
struct Wiring {
  struct Source {
    /// A rank feature or a function.
    std::string feature;
    ir::Type type;
    bool is_string = false;
    bool uses_document = true;
    /// Deployment would put an expression or a number in its place.
    bool is_pasted = false;

    bool operator==(const Source&) const = default;
  };

  /// From the application's root, or an address.
  std::string file;
  /// Why the model cannot be compiled for the profile; empty if it can.
  std::string obstacle;
  /// By the model's name for the input.
  std::map<std::string, Source> sources;
  /// The model's name for each output by the profile's, which is empty for the first.
  std::map<std::string, std::string> outputs;
  bool runs_on_gpu = false;
  std::string departures;

  bool operator==(const Wiring&) const = default;
};

/// Reads how profiles feed their models.
class Wirings {
 public:
  /// The application calls no forest.
  Wirings(const app::Application& application, CalledModels& models)
      : application_(application), models_(models) {}

  Wiring of(const app::ModelName& model, const app::Profile& profile) const;
  /// Feeds the model as Vespa's own feature does.
  ModelOptions options_for(const app::ModelName& model, const Wiring& wiring) const;
  /// Whether each source has the same type in this profile.
  bool keeps_types(const Wiring& wiring, const app::Profile& profile) const;

 private:
  app::Scope scope_of(const app::Profile& profile) const;
  void read(const app::ModelName& model, const app::Profile& profile, Wiring& wiring) const;

  const app::Application& application_;
  CalledModels& models_;
};

}  // namespace onnx2expr::migration

#pragma once

#include <set>
#include <string>

#include "onnx2expr/profile.hpp"
#include "package/application.hpp"

namespace onnx2expr::package {

/// Those of the inputs' features that need care.
struct SpecialFeatures {
  /// No content node can compute them, as with `relevanceScore`.
  std::set<std::string> of_container;
  /// They may read an onnx-model of the application's.
  std::set<std::string> of_models;
};

/// Fills in the profile's `fields` and `query_inputs` from its `inputs` and `stored`, with a note for what an
/// application that is not in sight must declare. Throws where the application lacks one of them or declares
/// it in a way that does not fit, and on a feature that Vespa would refuse. `ranks` says whether the profile
/// has a phase of its own.
SpecialFeatures find_sources(RankProfile& profile, const Application& application, bool ranks);

/// A field as a schema declares it.
std::string field_text(const RankProfile::Source& field, std::string_view indent);

}  // namespace onnx2expr::package

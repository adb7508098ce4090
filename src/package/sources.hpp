#pragma once

#include <set>
#include <string>

#include "onnx2expr/profile.hpp"
#include "package/application.hpp"

namespace onnx2expr::package {

/// Fills in the profile's `fields` and `query_inputs` from its `inputs`, with a note for what an application
/// that is not in sight must declare. Throws where the application lacks one of them or declares it in a way
/// that does not fit, and on a feature that Vespa would refuse. `ranks` says whether the profile has a phase
/// of its own. Returns the inputs' features that no content node can compute, such as `relevanceScore`.
std::set<std::string> find_sources(RankProfile& profile, const Application& application, bool ranks);

/// A field as a schema declares it, on three or four lines.
std::string field_text(const RankProfile::Source& field, std::string_view indent);

}  // namespace onnx2expr::package

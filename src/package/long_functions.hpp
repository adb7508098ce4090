#pragma once

#include <optional>
#include <set>
#include <string>

#include "package/paths.hpp"
#include "vespa/functions.hpp"

namespace onnx2expr::package {

/// Deployment sends a long function to the content nodes as a file, which it knows only by the names of the
/// profile and the function. Where two schemas share both, each gets the first one's. So a function that may
/// be long gets a checksum into its name, and one that users refer to becomes a call of such a function.
///
/// `inlined` has the user's names that deployment replaces with their definitions.
void name_long_functions_apart(vespa::Emitted& emitted, const std::set<std::string>& inlined,
                               const std::optional<Paths>& paths);

}  // namespace onnx2expr::package

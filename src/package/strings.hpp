#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/program.hpp"

namespace onnx2expr::package {

/// A document's strings are the labels of a tensor, and Vespa's container fails on an empty label. So for a
/// global phase, the first dense values that follow from them become nameless match features, which content
/// nodes compute. A value that also needs a feature `of_container` gets a note instead.
void match_string_lookups(ir::Program& program, const std::set<std::string>& of_container,
                          std::vector<std::string>& notes);

}  // namespace onnx2expr::package

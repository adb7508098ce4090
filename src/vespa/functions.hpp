#pragma once

#include <functional>
#include <optional>

#include "onnx2expr/profile.hpp"
#include "vespa/boundaries/boundaries.hpp"
#include "vespa/names.hpp"
#include "vespa/value_names.hpp"

namespace onnx2expr::vespa {

struct Emitted {
  RankProfile profile;
  /// The value of each of the profile's functions, in the program's pool.
  std::vector<ir::Expr> values;
  /// One for each of its parts, with such values as the arguments.
  std::vector<ir::Call> calls;
};

/// Where a package keeps what is too large for the profile's own text.
struct Files {
  std::function<std::string(const ir::Type& type, const Tensor& cells)> of_constant;
  std::function<std::string(const std::string& function, const std::string& text)> of_expression;
};

/// The same value through a generate, which costs a content node nothing. Deployment's type checks stop
/// there, where they would otherwise follow the whole chain.
ir::Expr copy_of(ir::Expr value);

/// Fills in the constants, the functions, the parts but for their files, the outputs, the score, the match
/// features, and the text of what is stored and retrieved by. Returns whether the functions would gain from
/// FastForest.
bool write_expressions(const ir::Program& program, NameTable names, const NodeLabels& labels,
                       const std::optional<Files>& files, ContainerUse container, Emitted& emitted);

}  // namespace onnx2expr::vespa

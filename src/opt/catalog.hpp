#pragma once

#include <span>
#include <string_view>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

class Site;

/// Gives an equal value of the same type, or an empty Expr where it does not apply.
using Rule = Expr (*)(Expr value, const Site& site);
/// Works on the whole program at once.
using Pass = void (*)(Dataflow& flow);

/// A rule or a pass, as `explain --rules` names it.
struct Rewrite {
  std::string_view stage;
  std::string_view name;
  Rule rule = nullptr;
  Pass pass = nullptr;
  /// Whether the cost model can tell what it saves.
  bool is_priced = true;
};

/// Every rule and pass, stage by stage.
std::span<const Rewrite> catalog();

/// Each throws for one that the catalog lacks.
const Rewrite& catalog_entry(Rule rule);
const Rewrite& catalog_entry(Pass pass);

}  // namespace onnx2expr::opt

#include "vespa/target.hpp"

#include "ir/definition.hpp"

namespace onnx2expr::vespa {

double Engine::cost_of(Expr value, Pricing /*pricing*/) const {
  double total = 0;
  for (const Instruction& instruction : instructions_for(value)) total += instruction.nanoseconds;
  return total;
}

Expr spell_out(Expr value, const Site& /*site*/) {
  return has_several_steps(value) ? ir::definition(value) : Expr();
}

}  // namespace onnx2expr::vespa

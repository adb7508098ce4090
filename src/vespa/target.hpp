#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "opt/forms.hpp"
#include "opt/rewrite.hpp"

namespace onnx2expr::vespa {

using namespace opt;  // NOLINT(google-build-using-namespace): a target's rules are written in the optimizer's
                      // words.

/// How the container's Java code meets a profile. It loads each function alone, so stages are no help there.
enum class ContainerUse : std::uint8_t { None, Loads, Evaluates };

struct Instruction {
  /// Vespa's name for it.
  std::string_view name;
  double nanoseconds = 0;
};
using Instructions = std::vector<Instruction>;

/// One of Vespa's two engines.
class Engine : public Target {
 public:
  using Target::Target;

  /// What its interpreter runs for the value as it is written, without the work on its inputs.
  virtual Instructions instructions_for(Expr value) const = 0;
  /// Whether it compiles a function of scalars alone to machine code.
  virtual bool compiles_scalars() const = 0;
  /// Whether it is the Java evaluator, which keeps nothing from one hit for the next.
  virtual bool is_container() const = 0;
  /// One call of `onnx()` through its wrapper, without the model's nodes. `ports` counts inputs and outputs.
  virtual double onnx_call_cost(int ports, double input_cells, double output_cells) const = 0;
  double cost_of(Expr value, Pricing pricing) const override;
};

/// A first phase is taken to score at least this many documents on each thread.
inline constexpr int kFirstPhaseHits = 200;

/// The C++ engine. `hits` share the set-up of one thread.
std::shared_ptr<const Engine> content_node(int hits = kFirstPhaseHits,
                                           ContainerUse container = ContainerUse::None);
/// The container's engine, for the global phase and stateless models.
std::shared_ptr<const Engine> java();

/// A value of several steps, as its definition has them.
Expr spell_out(Expr value, const Site& site);

}  // namespace onnx2expr::vespa

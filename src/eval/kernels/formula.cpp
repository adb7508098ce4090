#include "eval/kernels/formula.hpp"

#include <optional>
#include <utility>

#include "eval/kernels/kernel.hpp"

namespace onnx2expr::eval {
namespace {

using ir::BinaryOp;
using ir::UnaryOp;
using ArgumentKind = Argument::Kind;

/// The opcode with the left operand in the accumulator, and the one with the right operand there.
struct Encodings {
  Opcode plain = Opcode::CallBinary;
  std::optional<Opcode> swapped;
};

Encodings encodings_of(BinaryOp op) {
  switch (op) {
    case BinaryOp::Add: return {Opcode::Add, Opcode::Add};
    case BinaryOp::Sub: return {Opcode::Sub, Opcode::SubFrom};
    case BinaryOp::Mul: return {Opcode::Mul, Opcode::Mul};
    case BinaryOp::Div: return {Opcode::Div, Opcode::DivInto};
    case BinaryOp::Equal: return {Opcode::Equal, Opcode::Equal};
    case BinaryOp::NotEqual: return {Opcode::NotEqual, Opcode::NotEqual};
    case BinaryOp::Less: return {Opcode::Less, Opcode::Greater};
    case BinaryOp::LessEqual: return {Opcode::LessEqual, Opcode::GreaterEqual};
    case BinaryOp::Greater: return {Opcode::Greater, Opcode::Less};
    case BinaryOp::GreaterEqual: return {Opcode::GreaterEqual, Opcode::LessEqual};
    case BinaryOp::And: return {Opcode::And, Opcode::And};
    case BinaryOp::Or: return {Opcode::Or, Opcode::Or};
    case BinaryOp::Max: return {Opcode::Max};
    case BinaryOp::Min: return {Opcode::Min};
    default: return {};
  }
}

Opcode opcode_of(UnaryOp op) {
  switch (op) {
    case UnaryOp::Neg: return Opcode::Neg;
    case UnaryOp::Fabs: return Opcode::Fabs;
    case UnaryOp::Sqrt: return Opcode::Sqrt;
    case UnaryOp::Floor: return Opcode::Floor;
    case UnaryOp::Ceil: return Opcode::Ceil;
    case UnaryOp::IsNan: return Opcode::IsNan;
    default: return Opcode::CallUnary;
  }
}

/// After each term the accumulator holds it. A term is saved only if some use cannot take it from there.
class Assembler {
 public:
  Assembler(const Formula& formula, std::size_t inputs) : inputs_(inputs) {
    require(!formula.empty() && formula.size() <= kMaxTerms, "a formula has no terms, or too many");
    require(inputs <= kMaxFormulaInputs, "a formula has too many inputs");
    code_.instructions.reserve(2 * formula.size() + 1);
    for (std::size_t term = 0; term < formula.size(); ++term) {
      for (const auto& [kind, position, number] : formula[term].arguments) {
        require(kind != ArgumentKind::Term || position < term, "a term uses one that does not precede it");
        require(kind != ArgumentKind::Input || position < inputs, "a term uses an input that the loops lack");
        if (kind == ArgumentKind::Term) ++uses_left_[position];
      }
    }
    for (; current_ < formula.size(); ++current_) {
      const Term& term = formula[current_];
      std::visit([&](auto op) { add(op, term.arguments); }, term.operation);
      for (const Argument& argument : term.arguments) release(argument);
    }
  }

  Code take() { return std::move(code_); }

 private:
  using Arguments = std::array<Argument, 3>;

  bool is_held(const Argument& argument) const {
    return argument.kind == ArgumentKind::Term && argument.position + 1 == current_;
  }

  void emit(Opcode opcode, std::uint8_t source = 0, std::uint8_t other = 0) {
    code_.instructions.push_back({std::to_underlying(opcode), source, other});
    code_.cycles += opcode >= Opcode::CallUnary ? 20 : 1;
  }

  void emit(Opcode opcode, const Argument& operand) {
    if (operand.kind != ArgumentKind::Number) return emit(opcode, source_of(operand));
    Instruction next{static_cast<std::uint8_t>(std::to_underlying(opcode) + kWithNumber), 0, 0,
                     static_cast<float>(operand.number), operand.number};
    std::vector<Instruction>& code = code_.instructions;
    if (opcode == Opcode::Add && code.back().code == std::to_underlying(Opcode::Mul)) {
      next.code = std::to_underlying(Opcode::MulThenAdd);
      next.source = code.back().source;
      code.pop_back();
    }
    code.push_back(next);
    code_.cycles += 1;
  }

  std::uint8_t source_of(const Argument& argument) const {
    return argument.kind == ArgumentKind::Input ? static_cast<std::uint8_t>(argument.position)
                                                : *homes_[argument.position];
  }

  std::uint8_t save() {
    if (free_.empty()) free_.push_back(static_cast<std::uint8_t>(inputs_ + code_.temporaries++));
    const std::uint8_t temporary = free_.back();
    free_.pop_back();
    emit(Opcode::Save, temporary);
    return temporary;
  }

  void release(const Argument& argument) {
    if (argument.kind != ArgumentKind::Term || --uses_left_[argument.position] > 0) return;
    if (const auto home = homes_[argument.position]) free_.push_back(*home);
  }

  /// Saves the previous term, unless its only use is the one that is about to consume the accumulator.
  void save_previous(bool is_consumed) {
    if (current_ > 0 && uses_left_[current_ - 1] > (is_consumed ? 1 : 0)) homes_[current_ - 1] = save();
  }

  void start_with(const Argument& argument) {
    save_previous(is_held(argument));
    if (!is_held(argument)) emit(Opcode::Load, argument);
  }

  /// For an instruction that takes no number: loads the first argument, with the others in memory.
  std::array<std::uint8_t, 3> start_with_sources(const Arguments& arguments) {
    const bool has_number =
        arguments[1].kind == ArgumentKind::Number || arguments[2].kind == ArgumentKind::Number;
    const bool keeps_first = is_held(arguments[0]) && !has_number;
    save_previous(keeps_first);
    std::array<std::uint8_t, 3> sources{};
    for (std::size_t at = 1; at < 3 && arguments[at].kind != ArgumentKind::None; ++at) {
      const bool is_number = arguments[at].kind == ArgumentKind::Number;
      if (is_number) emit(Opcode::Load, arguments[at]);
      sources[at] = is_number ? save() : source_of(arguments[at]);
    }
    for (std::size_t at = 1; at < 3; ++at) {
      if (arguments[at].kind == ArgumentKind::Number) free_.push_back(sources[at]);
    }
    if (!keeps_first) emit(Opcode::Load, arguments[0]);
    return sources;
  }

  void add(UnaryOp op, const Arguments& arguments) {
    start_with(arguments[0]);
    const Argument zero{ArgumentKind::Number};
    if (op == UnaryOp::Not) return emit(Opcode::Equal, zero);
    if (op == UnaryOp::Relu) return emit(Opcode::Max, zero);
    emit(opcode_of(op), 0, std::to_underlying(op));
  }

  void add(BinaryOp op, const Arguments& arguments) {
    const auto [plain, swapped] = encodings_of(op);
    if (plain == Opcode::CallBinary) {
      return emit(plain, start_with_sources(arguments)[1], std::to_underlying(op));
    }
    const bool swaps = swapped && is_held(arguments[1]);
    start_with(arguments[swaps ? 1 : 0]);
    emit(swaps ? *swapped : plain, arguments[swaps ? 0 : 1]);
  }

  void add(Special op, const Arguments& arguments) {
    const auto sources = start_with_sources(arguments);
    if (op == Special::Select) return emit(Opcode::Select, sources[1], sources[2]);
    if (op == Special::ToFloat) return emit(Opcode::ToFloat);
    emit(op == Special::ToInt8 ? Opcode::ToInt8 : Opcode::ToBFloat16);
  }

  std::size_t inputs_;
  std::size_t current_ = 0;
  std::array<int, kMaxTerms> uses_left_{};
  std::array<std::optional<std::uint8_t>, kMaxTerms> homes_{};
  std::vector<std::uint8_t> free_;
  Code code_;
};

}  // namespace

Code assemble(const Formula& formula, std::size_t inputs) { return Assembler(formula, inputs).take(); }

}  // namespace onnx2expr::eval

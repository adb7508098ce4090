#pragma once

#include <functional>
#include <map>
#include <string>

#include "package/emit.hpp"

namespace onnx2expr::testing {

/// Builds an expression program from text. Its inputs and constants have short names there.
class ProgramText {
 public:
  /// `name` stands for `feature`, or for `attribute(name)`.
  ProgramText& input(const std::string& name, const std::string& type, const std::string& feature = "");
  /// Distinct cells, which differ from seed to seed.
  ProgramText& weights(const std::string& name, const std::string& type, int seed = 1);
  /// Names a value for later text. The name may be given anew.
  ProgramText& let(const std::string& name, const std::string& expression);
  /// As `let`, and asks for a function as -O0 does for a node.
  ProgramText& node(const std::string& name, const std::string& expression);
  ProgramText& output(const std::string& name, const std::string& expression);
  /// An output named "y" that is the score.
  ProgramText& score(const std::string& expression);

  ir::Expr parse(const std::string& expression);
  /// With its constants inline, and the name "m".
  RankProfile profile() const;

  ir::Program program;
  std::map<std::string, ir::Expr> values;
};

/// One layer over attribute(x) and query(q), with a constant that depends on `seed`.
ProgramText small_ranker(int seed = 1);
/// Two trees over attribute(a).
ProgramText small_forest();

/// Each function's expression, by its name.
std::map<std::string, std::string> expressions_of(const RankProfile& profile);
/// The message of the Error that `action` throws; "no error" if there is none.
std::string error_of(const std::function<void()>& action);

}  // namespace onnx2expr::testing

#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "app/rank_features.hpp"
#include "app/resolve.hpp"

namespace onnx2expr::app {

/// A rank feature or a call, with the caller's arguments in place of its parameters.
struct Call {
  std::string name;
  std::vector<std::string> arguments;
  std::string output;

  /// With no spaces between the arguments, and no empty parentheses.
  std::string text() const;
};

/// Makes the leaves of one scope, and checks each against what the application declares.
class Leaves {
 public:
  Leaves(ir::Pool& pool, const Scope& scope);

  ir::Expr attribute(const Call& call);
  ir::Expr query(const Call& call);
  ir::Expr constant(const Value& declared);
  /// `operands` are the values of the arguments that are features.
  ir::Expr rank_feature(const RankFeature& feature, const Call& call, std::span<const ir::Expr> operands);
  /// A supplied leaf that is computed from the operands, and perhaps from more of the document.
  ir::Expr supplied(const std::string& name, const ir::Type& type, std::span<const ir::Expr> operands,
                    bool uses_document, std::vector<Field> fields = {});
  /// A scalar that a parent which cannot be read may define.
  ir::Expr unseen(const std::string& name, bool uses_document);

  const Leaf* find(ir::Expr node) const;
  std::vector<const Leaf*> under(std::span<const ir::Expr> roots) const;

 private:
  const Field* field_named(const std::string& name) const;
  Field field_for(Role role, const std::string& name, const Call& call) const;
  ir::Expr literal(const std::string& type, const std::string& cells) const;
  ir::Expr add(Leaf leaf);

  ir::Pool& pool_;
  const Scope& scope_;
  /// Null without an application.
  const Schema* schema_;
  std::unordered_map<ir::Expr, Leaf> leaves_;
};

}  // namespace onnx2expr::app

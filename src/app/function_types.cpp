#include "app/function_types.hpp"

#include "tensor/fail.hpp"
#include "vespa/names.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::app {
namespace {

using Texts = std::map<std::string, std::string>;

/// A function that feeds a model is short, and few others lie beneath it. A long one is a model itself.
constexpr std::size_t kLongestExpression = 2000;
constexpr int kDeepestFunction = 8;

/// Empty if it is not known.
std::string type_of_feature(const std::string& name, const Texts& types) {
  if (const auto found = types.find(name); found != types.end()) return found->second;
  // Deployment expands these into a transformer's input, of the length that comes first.
  const std::vector<vespa::Mention> mentions = vespa::mentions_in(name);
  if (mentions.empty()) return "";
  const vespa::Mention& call = mentions.front();
  const bool is_tokens =
      call.word == "tokenInputIds" || call.word == "tokenTypeIds" || call.word == "tokenAttentionMask";
  return is_tokens ? text("tensor<float>(d0[1],d1[{}])", call.argument) : "";
}

std::string type_of_expression(const std::string& expression, const Texts& types) try {
  ir::Pool pool;
  const auto resolve = [&](const std::string& name) {
    const std::string type = type_of_feature(name, types);
    return type.empty() ? ir::Expr() : pool.feature(name, ir::parse_type(type));
  };
  return to_string(vespa::parse(pool, expression, resolve).type());
} catch (const Error&) {
  // Vespa's language is larger than the part that we read.
  return "";
}

}  // namespace

Texts infer_function_types(Texts expressions, Texts feature_types) {
  std::erase_if(expressions,
                [](const auto& function) { return function.second.size() > kLongestExpression; });
  Texts function_types;
  for (int depth = 0; depth < kDeepestFunction; ++depth) {
    const std::size_t known = function_types.size();
    for (const auto& [name, expression] : expressions) {
      if (function_types.contains(name)) continue;
      const std::string type = type_of_expression(expression, feature_types);
      if (!type.empty()) function_types[name] = feature_types[name] = type;
    }
    if (function_types.size() == known) break;
  }
  return function_types;
}

}  // namespace onnx2expr::app

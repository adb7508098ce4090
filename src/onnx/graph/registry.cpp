#include "onnx/graph/registry.hpp"

#include <stdexcept>

#include "onnx/graph/context.hpp"

namespace onnx2expr::graph {

void Registry::add(std::string_view qualified_name, std::function<Values(Context&)> lower,
                   std::string_view note) {
  const std::size_t dot = qualified_name.rfind('.');
  const bool has_domain = dot != std::string_view::npos;
  const std::string domain(has_domain ? qualified_name.substr(0, dot) : "");
  const std::string name(has_domain ? qualified_name.substr(dot + 1) : qualified_name);
  if (!operators_.try_emplace({domain, name}, std::move(lower), std::string(note)).second)
    throw std::logic_error(text("{} is registered twice", qualified_name));
}

void Registry::add(std::string_view name, Value (*lower)(Context&), std::string_view note) {
  add(name, [lower](Context& op) { return Values{lower(op)}; }, note);
}

void Registry::expand(std::string_view name) { add(name, &Context::expand); }

void Registry::refuse(std::initializer_list<std::string_view> names, std::string_view reason_and_remedy) {
  for (const std::string_view name : names) add(name, std::function<Values(Context&)>(), reason_and_remedy);
}

const Operator* Registry::find(const std::string& domain, const std::string& name) const {
  const auto entry = operators_.find({domain, name});
  return entry == operators_.end() ? nullptr : &entry->second;
}

}  // namespace onnx2expr::graph

#include "onnx/graph/registry.hpp"

#include <stdexcept>

#include "onnx/graph/context.hpp"

namespace onnx2expr::graph {

Operator& Registry::insert(std::string_view qualified_name, std::string_view note) {
  const std::size_t dot = qualified_name.rfind('.');
  const bool has_domain = dot != std::string_view::npos;
  const std::string domain(has_domain ? qualified_name.substr(0, dot) : "");
  const std::string name(has_domain ? qualified_name.substr(dot + 1) : qualified_name);
  const auto [entry, is_new] = operators_.try_emplace(
      {domain, name}, Operator{.domain = domain, .name = name, .note = std::string(note)});
  if (!is_new) throw std::logic_error(text("{} is registered twice", qualified_name));
  return entry->second;
}

void Registry::add(std::string_view name, Value (*lower)(Context&), std::string_view note) {
  insert(name, note).lower_one = lower;
}

void Registry::add(std::string_view name, Values (*lower)(Context&), std::string_view note) {
  insert(name, note).lower_all = lower;
}

void Registry::expand(std::string_view name, std::string_view note) {
  add(name, [](Context& op) { return op.expand(); }, note);
}

void Registry::refuse(std::string_view name, std::string_view reason_and_remedy) {
  insert(name, reason_and_remedy);
}

const Operator* Registry::find(const std::string& domain, const std::string& name) const {
  const auto entry = operators_.find({domain, name});
  return entry == operators_.end() ? nullptr : &entry->second;
}

}  // namespace onnx2expr::graph

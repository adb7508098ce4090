#include "onnx/graph/obstacles.hpp"

#include <set>
#include <utility>

#include "onnx/graph/input_shapes.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::graph {

Failure Obstacles::add(ErrorKind kind, std::string message, std::vector<Failure> causes) {
  entries_.push_back({kind, std::move(message), std::move(causes)});
  return {entries_.size() - 1};
}

Failure Obstacles::combine(std::vector<Failure> causes) {
  return causes.size() == 1 ? causes[0] : add(ErrorKind::Unsupported, "", std::move(causes));
}

Error Obstacles::report(Failure failure) const {
  // A cause is older than its effect, so one pass backward finds them all.
  std::vector<bool> is_behind(failure.id + 1);
  is_behind[failure.id] = true;
  for (std::size_t id = failure.id + 1; id-- > 0;) {
    if (!is_behind[id]) continue;
    for (const Failure cause : entries_[id].causes) is_behind[cause.id] = true;
  }
  ErrorKind kind = ErrorKind::Unsupported;
  std::set<std::string_view> messages;
  std::vector<std::string> list;
  for (std::size_t id = 0; id <= failure.id; ++id) {
    const Entry& entry = entries_[id];
    if (!is_behind[id] || entry.message.empty() || !messages.insert(entry.message).second) continue;
    if (entry.kind != ErrorKind::Unsupported) kind = entry.kind;
    list.push_back(entry.message);
  }
  if (messages.size() == 1) return {kind, std::string(*messages.begin())};
  return {kind,
          text("{} things keep this model from compiling:{}", messages.size(), first_few(list, "\n  "))};
}

}  // namespace onnx2expr::graph

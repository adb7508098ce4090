#include "support/harness.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "eval/kernels/targets.hpp"
#include "vespa/parse.hpp"

// After targets.hpp.
#include <hwy/targets.h>

namespace onnx2expr::testing {

Tensor fenced(const Tensor& tensor) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t bytes = tensor.bytes().size();
  const std::size_t readable = (bytes / page + 1) * page;
  void* start = mmap(nullptr, readable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  const std::shared_ptr<void> owner(start, [=](void* block) { munmap(block, readable + page); });
  std::byte* fence = static_cast<std::byte*>(start) + readable;
  if (mprotect(fence, page, PROT_NONE) != 0) throw std::bad_alloc();
  std::ranges::copy(tensor.bytes(), fence - bytes);
  return Tensor::borrow(tensor.element_type(), tensor.shape(), fence - bytes, owner);
}

ir::Expr Harness::add_input(const std::string& name, const ir::Type& type, const Cells& cells) {
  const ir::Expr feature =
      pool().feature((name.starts_with('q') ? "query(" : "attribute(") + name + ")", type);
  const ElementType element = ir::element_type(type.cell());
  program_.inputs.push_back({name, element, {1, type.cell_count()}, {feature}});
  inputs_.push_back(fenced(
      Tensor::from_doubles(element, {std::ssize(cells) / type.cell_count(), type.cell_count()}, cells)));
  return feature;
}

ir::Expr Harness::parse(std::string_view text) const {
  return vespa::parse(pool(), text, [&](const std::string& name) {
    for (const ir::Input& input : program_.inputs) {
      if (input.name == name || input.features.front().name() == name) return input.features.front();
    }
    return names_.contains(name) ? names_.at(name) : ir::Expr();
  });
}

ir::Program Harness::program_of(ir::Expr expression) const {
  ir::Program program = program_;
  program.outputs = {{"y", ElementType::Double, {1, expression.type().cell_count()}, expression}};
  return program;
}

Cells Harness::run(ir::Expr expression, int threads) const {
  return eval::Evaluator(program_of(expression)).run(inputs_, threads).outputs.front().to_doubles();
}

Cells Harness::reference(ir::Expr expression) const {
  std::int64_t documents = 1;
  for (const Tensor& input : inputs_) documents = std::max(documents, input.shape().front());
  Cells all;
  for (std::int64_t document = 0; document < documents; ++document) {
    FeatureValues features;
    for (std::size_t at = 0; at < inputs_.size(); ++at) {
      const Shape& shape = inputs_[at].shape();
      Cells& cells = features[program_.inputs[at].features.front()];
      for (std::int64_t cell = 0; cell < shape[1]; ++cell) {
        cells.push_back(inputs_[at].at(document % shape[0] * shape[1] + cell));
      }
    }
    const Cells value = reference_value(expression, features);
    all.insert(all.end(), value.begin(), value.end());
  }
  return all;
}

void for_each_instruction_set(const std::function<void(const std::string& name)>& function) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    function(hwy::TargetName(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace onnx2expr::testing

#include <catch2/catch_test_macros.hpp>

#include "onnx/load/file.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("exported models give their trainers' outputs") {
  for (const char* name : {"tree_logistic_dropped", "attention_all_keys_masked", "attention_causal_nonpad",
                           "mask_assignment_refused", "embeddingbag_refused", "keras_one_hot_refused",
                           "unique_on_constant_refused", "int_to_string_lookup_refused", "cdist_refused",
                           "loop_counter_rank1_refused", "missing_opset_import_refused"}) {
    CAPTURE(name);
    const std::string folder = shared_path(text("data/faults/{}", name));
    const auto stored = [&](std::string_view kind, std::size_t position) {
      return load::read_tensor_file(text("{}/test_data_set_0/{}_{}.pb", folder, kind, position));
    };
    const std::string model = read_file(folder + "/model.onnx");
    const load::Graph graph = load::load_bytes(model).graph;
    Tensors inputs;
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) inputs[graph.inputs[i].name] = stored("input", i);
    std::vector<Tensor> outputs(graph.outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = stored("output", i);
    check_outputs(model, inputs, outputs);
  }
}

}  // namespace
}  // namespace onnx2expr::testing

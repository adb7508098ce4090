#include "deployed.hpp"

#include "support/peer.hpp"
#include "support/tree_documents.hpp"
#include "tensor/fail.hpp"
#include "verify/sample.hpp"

namespace onnx2expr::in_vespa {

Documents sample_documents(const ir::Program& program, const std::set<std::string>& query_inputs,
                           bool near_thresholds) {
  std::int64_t cells = 0;
  for (const ir::Input& input : program.inputs) {
    if (!query_inputs.contains(input.name)) cells += cell_count(input.shape);
  }
  const auto count = static_cast<std::int64_t>(document_count(static_cast<std::size_t>(cells)));
  io::Documents sampled = verify::sample_documents(program, count, 0);
  if (near_thresholds) testing::move_near_thresholds(program, sampled);

  Documents documents;
  for (std::int64_t document = 0; document < count; ++document) {
    documents.push_back(verify::document_at(program.inputs, sampled, document));
    for (std::size_t i = 0; i < program.inputs.size(); ++i) {
      if (query_inputs.contains(program.inputs[i].name)) documents.back()[i] = documents.front()[i];
    }
  }
  return documents;
}

ProfileConfig config_of(const RankProfile& profile, const std::string& directory,
                        const Documents& documents) {
  ProfileConfig config{.properties = profile.properties};
  for (const RankProfile::Function& function : profile.functions) {
    config.functions[function.name] = function.expression;
  }
  for (const RankProfile::Constant& constant : profile.constants) {
    if (constant.file.empty()) fail(ErrorKind::BadData, "expected {} to be a file", constant.feature);
    config.constants[constant.feature] = {.type = constant.type, .file = directory + "/" + constant.file};
  }
  for (const RankProfile::Part& part : profile.parts) {
    ProfileConfig::OnnxModel& model = config.onnx_models[part.name];
    model.file = directory + "/" + part.file;
    for (const RankProfile::Part::Port& input : part.inputs) model.features[input.onnx] = input.feature;
    for (const RankProfile::Part::Port& output : part.outputs) model.outputs[output.onnx] = output.onnx;
  }
  for (const std::vector<Tensor>& inputs : documents) {
    for (testing::FeatureValue& value : testing::feature_values(profile, inputs)) {
      Feature& feature = config.features[value.feature];
      feature.type = value.type;
      feature.values.push_back(std::move(value.cells));
    }
  }
  return config;
}

}  // namespace onnx2expr::in_vespa

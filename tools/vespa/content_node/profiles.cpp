#include "profiles.hpp"

#include <vespa/config-attributes.h>
#include <vespa/config-indexschema.h>
#include <vespa/config-onnx-models.h>
#include <vespa/config-rank-profiles.h>
#include <vespa/config-ranking-constants.h>
#include <vespa/config-ranking-expressions.h>
#include <vespa/eval/eval/fast_value.h>
#include <vespa/eval/eval/value_codec.h>
#include <vespa/searchcommon/common/schemaconfigurer.h>
#include <vespa/searchcore/proton/matching/indexenvironment.h>
#include <vespa/searchlib/features/setup.h>
#include <vespa/searchlib/fef/iqueryenvironment.h>
#include <vespa/searchlib/fef/matchdatalayout.h>
#include <vespa/searchlib/fef/ranksetup.h>
#include <vespa/searchlib/fef/utils.h>
#include <vespa/searchlib/fef/verify_feature.h>

#include <format>
#include <stdexcept>

#include "config.hpp"

namespace onnx2expr::content_node {
namespace {

namespace configs = vespa::config::search;
namespace eval = vespalib::eval;
namespace fef = search::fef;
namespace fs = std::filesystem;
using proton::matching::IndexEnvironment;

/// A reference names a folder, which holds the one file.
std::string file_for(const fs::path& deployment, const std::string& reference) {
  return fs::directory_iterator(deployment / "files" / reference)->path().string();
}

fef::RankingAssetsRepo load_assets(const fs::path& deployment, const std::string& schema,
                                   const eval::ConstantValueFactory& loader) {
  const fs::path folder = schema_folder(deployment, schema);
  fef::RankingConstants::Vector constants;
  for (const auto& constant : read_config<configs::core::RankingConstantsConfig>(folder).constant)
    constants.emplace_back(constant.name, constant.type, file_for(deployment, constant.fileref));

  const auto expressions = std::make_shared<fef::RankingExpressions>();
  for (const auto& expression : read_config<configs::core::RankingExpressionsConfig>(folder).expression)
    expressions->add(expression.name, file_for(deployment, expression.fileref));

  fef::OnnxModels::Vector models;
  for (const auto& model : read_config<configs::core::OnnxModelsConfig>(folder).model)
    fef::OnnxModels::configure(model, models.emplace_back(model.name, file_for(deployment, model.fileref)));

  return {loader, std::make_shared<fef::RankingConstants>(constants), expressions,
          std::make_shared<fef::OnnxModels>(std::move(models))};
}

/// A query with no terms, which matches every document.
class MatchAll : public fef::IQueryEnvironment {
 public:
  MatchAll(const fef::IIndexEnvironment& index, const fef::Properties& properties,
           const search::attribute::IAttributeContext& attributes, std::uint32_t documents)
      : index_(index), properties_(properties), attributes_(attributes), documents_(documents) {}

  const fef::Properties& getProperties() const override { return properties_; }
  const fef::IIndexEnvironment& getIndexEnvironment() const override { return index_; }
  const search::attribute::IAttributeContext& getAttributeContext() const override { return attributes_; }
  std::uint32_t get_num_docs() const override { return documents_; }

  std::uint32_t getNumTerms() const override { return 0; }
  const fef::ITermData* getTerm(std::uint32_t) const override { return nullptr; }
  GeoLocationSpecPtrs getAllLocations() const override { return {}; }
  search::index::FieldLengthInfo get_field_length_info(const std::string&) const override { return {}; }

 private:
  const fef::IIndexEnvironment& index_;
  const fef::Properties& properties_;
  const search::attribute::IAttributeContext& attributes_;
  std::uint32_t documents_;
};

std::string encoded(const eval::Value& value) {
  vespalib::nbostream stream;
  eval::encode_value(value, stream);
  return {stream.peek(), stream.size()};
}

void write_match_features(const fef::RankProgram& program, const fef::RankSetup& setup,
                          std::uint32_t document, vespalib::nbostream& reply) {
  const fef::FeatureResolver features = program.get_seeds(false);
  const auto names = fef::Utils::extract_feature_names(features, setup.get_feature_rename_map());
  reply << static_cast<std::uint32_t>(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const fef::LazyValue value = features.resolve(i);
    reply << names[i]
          << (features.is_object(i) ? encoded(value.as_object(document))
                                    : encoded(eval::DoubleValue(value.as_number(document))));
  }
}

}  // namespace

Profiles::Profiles(const fs::path& deployment, const std::string& schema)
    : constant_loader_(eval::FastValueBuilderFactory::get()),
      assets_(load_assets(deployment, schema, constant_loader_)) {
  const fs::path folder = schema_folder(deployment, schema);
  search::index::SchemaBuilder::build(read_config<configs::IndexschemaConfig>(folder), fields_);
  search::index::SchemaBuilder::build(read_config<configs::AttributesConfig>(folder), fields_);
  for (const auto& profile : read_config<configs::RankProfilesConfig>(folder).rankprofile) {
    fef::Properties& properties = profiles_[profile.name];
    for (const auto& property : profile.fef.property) properties.add(property.name, property.value);
  }
  search::features::setup_search_features(features_);
}

std::vector<std::string> Profiles::faults() const {
  std::vector<std::string> faults;
  for (const auto& [name, properties] : profiles_) {
    const IndexEnvironment index(0, fields_, properties, assets_);
    fef::RankSetup setup(features_, index);
    setup.configure();
    std::vector<std::string> roots{setup.getFirstPhaseRank(), setup.getSecondPhaseRank()};
    for (const auto* list :
         {&setup.getSummaryFeatures(), &setup.get_match_features(), &setup.getDumpFeatures()})
      roots.insert(roots.end(), list->begin(), list->end());

    for (const std::string& feature : roots) {
      std::vector<fef::Message> messages;
      if (feature.empty() || fef::verifyFeature(features_, index, feature, "rank set-up", messages)) continue;
      std::string& fault = faults.emplace_back(std::format("rank profile '{}':", name));
      for (const auto& [level, message] : messages) fault += " " + message;
    }
  }
  return faults;
}

void Profiles::rank(const Request& request, const search::attribute::IAttributeContext& attributes,
                    std::uint32_t count, vespalib::nbostream& reply) const {
  const IndexEnvironment index(0, fields_, profiles_.at(request.profile), assets_);
  fef::RankSetup setup(features_, index);
  setup.configure();
  setup.setIgnoreDefaultRankFeatures(true);  // They are for dumps, and slow to set up.
  if (!setup.compile()) throw std::runtime_error(setup.getJoinedWarnings());

  MatchAll query(index, request.properties, attributes, count);
  setup.prepareSharedState(query, query.getObjectStore());
  const auto match_data = fef::MatchDataLayout().createMatchData();
  const auto first = setup.create_first_phase_program();
  const auto second = setup.create_second_phase_program();
  const auto match_features = setup.create_match_program();
  for (fef::RankProgram* program : {first.get(), second.get(), match_features.get()})
    program->setup(*match_data, query, request.overrides);

  const bool has_second_phase = !setup.getSecondPhaseRank().empty();
  for (std::uint32_t document = 1; document <= count; ++document) {
    reply << fef::Utils::getScoreFeature(*first, document) << has_second_phase;
    if (has_second_phase) reply << fef::Utils::getScoreFeature(*second, document);
    write_match_features(*match_features, setup, document, reply);
  }
}

}  // namespace onnx2expr::content_node

#pragma once

#include <vespa/eval/eval/value_cache/constant_tensor_loader.h>
#include <vespa/searchcommon/attribute/iattributecontext.h>
#include <vespa/searchcommon/common/schema.h>
#include <vespa/searchlib/fef/blueprintfactory.h>
#include <vespa/searchlib/fef/properties.h>
#include <vespa/searchlib/fef/ranking_assets_repo.h>
#include <vespa/vespalib/objects/nbostream.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace onnx2expr::content_node {

struct Request {
  std::string profile;
  search::fef::Properties properties;
  search::fef::Properties overrides;
};

/// One schema's rank profiles, with all of Vespa's rank features.
class Profiles {
 public:
  Profiles(const std::filesystem::path& deployment, const std::string& schema);

  /// Why profiles cannot be set up. It checks the features that vespa-verify-ranksetup checks.
  std::vector<std::string> faults() const;

  /// Writes the scores and the match features of the documents 1 to `count`.
  void rank(const Request& request, const search::attribute::IAttributeContext& attributes,
            std::uint32_t count, vespalib::nbostream& reply) const;

 private:
  search::index::Schema fields_;
  std::map<std::string, search::fef::Properties> profiles_;
  vespalib::eval::ConstantTensorLoader constant_loader_;
  search::fef::RankingAssetsRepo assets_;
  search::fef::BlueprintFactory features_;
};

}  // namespace onnx2expr::content_node

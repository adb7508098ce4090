#include "package/writing/scaffold.hpp"

#include "package/sources.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

constexpr std::string_view kServices = R"(<?xml version="1.0" encoding="utf-8"?>
<services version="1.0">
    <container id="default" version="1.0">
{}    </container>
{}</services>
)";

constexpr std::string_view kContent = R"(    <content id="content" version="1.0">
        <min-redundancy>1</min-redundancy>
        <documents>
{}        </documents>
        <nodes>
            <node hostalias="node1" distribution-key="0"/>
        </nodes>
    </content>
)";

}  // namespace

std::string services_text(const std::set<std::string>& schemas, bool evaluates_models) {
  std::string documents;
  for (const std::string& schema : schemas)
    documents += text("            <document type=\"{}\" mode=\"index\"/>\n", schema);
  std::string features = schemas.empty() ? "" : "        <document-api/>\n        <search/>\n";
  if (evaluates_models) features += "        <model-evaluation/>\n";
  return text(kServices, features, schemas.empty() ? "" : text(kContent, documents));
}

std::string schema_text(const RankProfile& profile) {
  std::string fields;
  for (const RankProfile::Source& field : profile.fields) fields += field_text(field, "        ") + "\n";
  return text("schema {0} {{\n    document {0} {{\n{1}    }}\n}}\n", profile.schema, fields);
}

}  // namespace onnx2expr::package

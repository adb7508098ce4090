#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tensor/fail.hpp"

namespace onnx2expr::testing {

/// For one node that feeds and searches. Fields can be imported only from the `global` schemas.
inline std::string services_xml(const std::vector<std::string>& schemas,
                                const std::vector<std::string>& global = {}) {
  std::string documents;
  for (const std::string& schema : schemas) {
    documents += text(R"(<document type="{}" mode="index" global="{}"/>)", schema,
                      std::ranges::contains(global, schema));
  }
  return text(R"(<services version="1.0">
  <container id="default" version="1.0"><search/><document-api/></container>
  <content id="content" version="1.0">
    <min-redundancy>1</min-redundancy>
    <documents>{}</documents>
    <nodes><node hostalias="node1" distribution-key="0"/></nodes>
  </content>
</services>
)",
              documents);
}

}  // namespace onnx2expr::testing

#pragma once

#include <vespa/document/fieldvalue/document.h>
#include <vespa/searchcommon/attribute/iattributecontext.h>
#include <vespa/searchlib/attribute/attribute_read_guard.h>
#include <vespa/searchlib/attribute/readable_attribute_vector.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace onnx2expr::content_node {

/// The documents of each schema. The first has the local id 1, since Vespa keeps 0 for "no document".
using Documents = std::map<std::string, std::vector<document::Document>>;

/// One schema's attributes, in Vespa's own stores. Each is filled when a rank feature first asks for it.
class Attributes : public search::attribute::IAttributeContext {
 public:
  using Vector = search::attribute::IAttributeVector;

  Attributes(std::filesystem::path deployment, const document::DocumentTypeRepo& types, Documents& documents,
             std::string schema);

  const Vector* getAttribute(std::string_view name) const override;
  const Vector* getAttributeStableEnum(std::string_view name) const override { return getAttribute(name); }
  void getAttributeList(std::vector<const Vector*>&) const override;
  void asyncForAttribute(std::string_view,
                         std::unique_ptr<search::attribute::IAttributeFunctor>) const override;

 private:
  using Store = std::shared_ptr<search::attribute::ReadableAttributeVector>;
  struct Open {
    Store store;
    std::unique_ptr<search::attribute::AttributeReadGuard> guard;
  };

  /// Null if the schema has no such attribute.
  Store load(const std::string& schema, const std::string& name) const;
  Store import(const std::string& schema, const std::string& name) const;

  std::filesystem::path deployment_;
  const document::DocumentTypeRepo& types_;
  Documents& documents_;
  std::string schema_;
  mutable std::map<std::string, Open> open_;
};

}  // namespace onnx2expr::content_node

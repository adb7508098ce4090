#include "attributes.hpp"

#include <vespa/config-attributes.h>
#include <vespa/config-imported-fields.h>
#include <vespa/document/base/fieldpath.h>
#include <vespa/document/datatype/documenttype.h>
#include <vespa/document/datatype/referencedatatype.h>
#include <vespa/document/repo/documenttyperepo.h>
#include <vespa/searchcommon/attribute/config.h>
#include <vespa/searchcommon/attribute/i_document_meta_store_context.h>
#include <vespa/searchcore/proton/attribute/document_field_extractor.h>
#include <vespa/searchcore/proton/common/attribute_updater.h>
#include <vespa/searchlib/attribute/attributefactory.h>
#include <vespa/searchlib/attribute/configconverter.h>
#include <vespa/searchlib/attribute/imported_attribute_vector.h>
#include <vespa/searchlib/attribute/imported_attribute_vector_factory.h>
#include <vespa/searchlib/attribute/reference_attribute.h>

#include <algorithm>
#include <stdexcept>

#include "config.hpp"

namespace onnx2expr::content_node {
namespace {

namespace attribute = search::attribute;
using vespa::config::search::AttributesConfig;
using vespa::config::search::ImportedFieldsConfig;

/// Guards against the removal of documents, which never happens here.
struct NoRemovals : search::IDocumentMetaStoreContext {
  IReadGuard::SP getReadGuard() const override { return nullptr; }
};

void fill(search::AttributeVector& store, const std::vector<document::Document>& documents) {
  store.addReservedDoc();
  for (const document::Document& document : documents) {
    std::uint32_t id = 0;
    if (!store.addDoc(id)) throw std::runtime_error("cannot add a document to " + store.getName());
    store.clearDoc(id);
    document::FieldPath path;
    document.getType().buildFieldPath(path, store.getName());
    if (const auto value = proton::DocumentFieldExtractor(document).getFieldValue(path))
      search::AttributeUpdater::handleValue(store, id, *value);
  }
  store.commit();
}

}  // namespace

Attributes::Attributes(std::filesystem::path deployment, const document::DocumentTypeRepo& types,
                       Documents& documents, std::string schema)
    : deployment_(std::move(deployment)), types_(types), documents_(documents), schema_(std::move(schema)) {}

const Attributes::Vector* Attributes::getAttribute(std::string_view name) const {
  Open& open = open_[std::string(name)];
  if (!open.store) open.store = load(schema_, std::string(name));
  if (!open.store) return nullptr;
  if (!open.guard) open.guard = open.store->makeReadGuard(false);
  return open.guard->attribute();
}

void Attributes::getAttributeList(std::vector<const Vector*>&) const {
  throw std::logic_error("ranking does not list attributes");
}

void Attributes::asyncForAttribute(std::string_view, std::unique_ptr<attribute::IAttributeFunctor>) const {
  throw std::logic_error("ranking does not change attributes");
}

Attributes::Store Attributes::load(const std::string& schema, const std::string& name) const {
  const auto config = read_config<AttributesConfig>(schema_folder(deployment_, schema));
  const auto declared = std::ranges::find(config.attribute, name, &AttributesConfig::Attribute::name);
  if (declared == config.attribute.end()) return nullptr;
  if (declared->imported) return import(schema, name);

  const auto store =
      search::AttributeFactory::createAttribute(name, attribute::ConfigConverter::convert(*declared));
  fill(*store, documents_[schema]);
  return store;
}

Attributes::Store Attributes::import(const std::string& schema, const std::string& name) const {
  const auto config = read_config<ImportedFieldsConfig>(schema_folder(deployment_, schema));
  const auto source = std::ranges::find(config.attribute, name, &ImportedFieldsConfig::Attribute::name);
  if (source == config.attribute.end()) return nullptr;
  const document::Field& field = types_.getDocumentType(schema)->getField(source->referencefield);
  const std::string& parent = field.getDataType().cast_reference()->getTargetType().getName();

  const auto references =
      std::dynamic_pointer_cast<attribute::ReferenceAttribute>(load(schema, source->referencefield));
  std::uint32_t id = 0;
  for (const document::Document& document : documents_[parent])
    references->notifyReferencedPut(document.getId().getGlobalId(), ++id);
  const auto guard = std::make_shared<NoRemovals>();
  return attribute::ImportedAttributeVectorFactory::create(name, references, guard,
                                                           load(parent, source->targetfield), guard, false);
}

}  // namespace onnx2expr::content_node

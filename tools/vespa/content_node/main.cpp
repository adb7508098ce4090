// What a content node does with a deployment, in Vespa's own C++ code. The Java harness runs it on a folder:
//
//   documenttypes.cfg, schemas/NAME/*.cfg    the config that deployment produced
//   files/REFERENCE/FILE                     the files that it distributed
//
// `verify FOLDER` checks the rank set-up of every profile. `rank FOLDER` reads FOLDER/request and writes
// FOLDER/reply. Their numbers are big-endian, and a string has its length in front:
//
//   request    schema, profile, properties, feature overrides, then each document as a string
//   reply      for each document of the schema: first phase, whether a second follows, match features
//
// Properties and features are a count, and then each name and value.
#include <vespa/document/config/config-documenttypes.h>
#include <vespa/document/datatype/documenttype.h>
#include <vespa/document/repo/documenttyperepo.h>
#include <vespa/vespalib/util/issue.h>

#include <cstdlib>
#include <iostream>
#include <iterator>

#include "attributes.hpp"
#include "config.hpp"
#include "profiles.hpp"

namespace onnx2expr::content_node {
namespace {

namespace fs = std::filesystem;

/// Vespa returns each issue as an error of the query.
struct Issues : vespalib::Issue::Handler {
  void handle(const vespalib::Issue& issue) override { messages.push_back(issue.message()); }
  std::vector<std::string> messages;
};

template <typename Value>
Value read(vespalib::nbostream& stream) {
  Value value{};
  stream >> value;
  return value;
}

search::fef::Properties read_properties(vespalib::nbostream& stream) {
  search::fef::Properties properties;
  for (auto left = read<std::uint32_t>(stream); left > 0; --left) {
    const auto name = read<std::string>(stream);
    properties.add(name, read<std::string>(stream));
  }
  return properties;
}

Documents read_documents(vespalib::nbostream& stream, const document::DocumentTypeRepo& types) {
  Documents documents;
  while (!stream.empty()) {
    const auto bytes = read<std::string>(stream);
    vespalib::nbostream serialized(bytes.data(), bytes.size());
    document::Document document(types, serialized);
    documents[document.getType().getName()].push_back(std::move(document));
  }
  return documents;
}

std::vector<std::string> verify(const fs::path& deployment) {
  std::vector<std::string> faults;
  for (const fs::directory_entry& folder : fs::directory_iterator(deployment / "schemas")) {
    const std::string schema = folder.path().filename().string();
    for (const std::string& fault : Profiles(deployment, schema).faults())
      faults.push_back("schema '" + schema + "', " + fault);
  }
  return faults;
}

std::vector<std::string> rank(const fs::path& deployment) {
  std::ifstream file(deployment / "request", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  vespalib::nbostream stream(bytes.data(), bytes.size());
  const auto schema = read<std::string>(stream);
  const Request request{read<std::string>(stream), read_properties(stream), read_properties(stream)};
  const document::DocumentTypeRepo types(read_config<document::config::DocumenttypesConfig>(deployment));
  Documents documents = read_documents(stream, types);

  Issues issues;
  const auto listening = vespalib::Issue::listen(issues);
  const Attributes attributes(deployment, types, documents, schema);
  vespalib::nbostream reply;
  Profiles(deployment, schema)
      .rank(request, attributes, static_cast<std::uint32_t>(documents[schema].size()), reply);
  std::ofstream(deployment / "reply", std::ios::binary) << std::string_view(reply.peek(), reply.size());
  return issues.messages;
}

}  // namespace
}  // namespace onnx2expr::content_node

int main(int argc, char** argv) try {
  namespace node = onnx2expr::content_node;
  const std::string command = argc == 3 ? argv[1] : "";
  if (command != "verify" && command != "rank")
    throw std::runtime_error("usage: content_node verify|rank FOLDER");
  const std::vector<std::string> faults = command == "verify" ? node::verify(argv[2]) : node::rank(argv[2]);
  for (const std::string& fault : faults) std::cerr << fault << '\n';
  return faults.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}

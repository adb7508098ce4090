#include "vespa_java/sources.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "support/files.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/services.hpp"

namespace onnx2expr::testing {
namespace {

/// The JSON object of a query, or of one document's fields.
std::string members(std::span<const Source> sources, const NamedTensors& values, bool is_query) {
  std::vector<std::string> members;
  for (const Source& source : sources) {
    if (source.is_query != is_query) continue;
    std::string value = text("{}", fmt::join(values.at(source.onnx).to_doubles(), ","));
    if (source.type.starts_with("tensor"))
      value = is_query ? text(R"("{}:[{}]")", source.type, value) : text(R"({{"values":[{}]}})", value);
    members.push_back(text(R"("{}":{})", is_query ? "input." + source.feature() : source.name, value));
  }
  return text("{{{}}}", fmt::join(members, ","));
}

}  // namespace

std::string Source::feature() const { return text("{}({})", is_query ? "query" : "attribute", name); }

void write_application(const std::string& directory, std::span<const Source> sources) {
  std::string fields;
  for (const Source& source : sources) {
    if (!source.is_query)
      fields += text("field {} type {} {{\n indexing: attribute\n}}\n", source.name, source.type);
  }
  write_file(directory + "/services.xml", services_xml({kSourceSchema}));
  write_file(text("{}/schemas/{}.sd", directory, kSourceSchema),
             text("schema {0} {{\ndocument {0} {{\n{1}}}\n}}\n", kSourceSchema, fields));
}

std::string feed_of(std::span<const Source> sources, std::span<const NamedTensors> documents) {
  std::string feed;
  for (const auto [number, values] : std::views::enumerate(documents))
    feed += text(R"({{"put":"id:n:{}::{}","fields":{}}})", kSourceSchema, number,
                 members(sources, values, false)) +
            "\n";
  return feed;
}

std::string query_of(std::span<const Source> sources, const NamedTensors& values) {
  return members(sources, values, true);
}

}  // namespace onnx2expr::testing

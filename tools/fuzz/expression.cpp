// Any text as an expression. What parses must become a profile that reads back with the same type.
#include <map>

#include "fuzz.hpp"
#include "package/emit.hpp"
#include "package/read_back.hpp"
#include "vespa/parse.hpp"

void onnx2expr::fuzz::try_input(std::string_view input) {
  ir::Program program;
  std::map<std::string, ir::Expr> features;
  for (const auto& [name, written] : {std::pair{"x", "double"},
                                      {"y", "double"},
                                      {"t", "tensor<float>(i[3])"},
                                      {"m", "tensor(i[3],j[2])"},
                                      {"n", "tensor<int8>(j[2],k[1])"}}) {
    const ir::Type type = ir::parse_type(written);
    features[name] = program.pool->feature(std::string("attribute(") + name + ")", type);
    program.inputs.push_back({.name = name, .shape = type.shape(), .features = {features[name]}});
  }
  const ir::Expr value =
      vespa::parse(*program.pool, input, [&](const std::string& name) { return features[name]; });
  program.outputs.push_back({.name = "y", .shape = value.type().shape(), .value = value});
  const RankProfile profile = package::emit(program, {}).profile;
  try {
    require(package::read_back(profile).outputs.front().value.type() == value.type());
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::Limit);
  }
}

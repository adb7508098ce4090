#pragma once

#include <vespa/config/common/configvalue.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

namespace onnx2expr::content_node {

/// Reads one of Vespa's configs from a folder that the Java harness wrote.
template <typename Config>
Config read_config(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / (Config::CONFIG_DEF_NAME + ".cfg");
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  config::StringVector lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return Config(config::ConfigValue(std::move(lines)));
}

inline std::filesystem::path schema_folder(const std::filesystem::path& deployment,
                                           const std::string& schema) {
  return deployment / "schemas" / schema;
}

}  // namespace onnx2expr::content_node

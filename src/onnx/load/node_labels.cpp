#include "onnx/load/node_labels.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace onnx2expr::load {
namespace {

/// No name in a profile has room for more, and comparing the ends of paths is quadratic in their length.
constexpr std::size_t kLongestPath = 256;

struct Place {
  /// Such as "encoder/layer.0/query"; empty if it is not known.
  std::string layer;
  std::string step;
};

std::string_view end_of(std::string_view path) {
  return path.substr(path.size() - std::min(path.size(), kLongestPath));
}

/// The module "encoder.layer.0.query" is the layer "encoder/layer.0/query".
std::string layer_of_module(std::string_view module_path) {
  std::string layer(end_of(module_path));
  for (std::size_t at = 0; at + 1 < layer.size(); ++at) {
    const bool starts_number = layer[at + 1] >= '0' && layer[at + 1] <= '9';
    if (layer[at] == '.' && !starts_number) layer[at] = '/';
  }
  return layer;
}

/// PyTorch names a parameter after its module, as in "encoder.layer.0.query.bias".
std::string layer_of_parameters(const Node& node, const Graph& graph) {
  for (const std::string_view input : node.inputs) {
    if (graph.initializers.contains(input) && (input.ends_with(".weight") || input.ends_with(".bias")))
      return layer_of_module(input.substr(0, input.rfind('.')));
  }
  return "";
}

/// PyTorch's older exporter names a list twice: "net/fc/fc.0" is "net/fc.0".
std::string without_repeated_list(std::string_view layer) {
  const std::size_t slash = layer.rfind('/');
  if (slash == std::string_view::npos) return std::string(layer);
  const std::size_t start = layer.substr(0, slash).rfind('/') + 1;
  const std::string list = std::string(layer.substr(start, slash - start)) + ".";
  std::string shorter(layer);
  if (layer.substr(slash + 1).starts_with(list)) shorter.erase(start, list.size());
  return shorter;
}

Place place_of(const Node& node, const Graph& graph) {
  std::string_view path = end_of(node.name);
  if (path.starts_with('/')) path.remove_prefix(1);
  if (const std::size_t slash = path.rfind('/'); slash != std::string_view::npos)
    return {without_repeated_list(path.substr(0, slash)), std::string(path.substr(slash + 1))};
  if (!node.module_path.empty()) return {layer_of_module(node.module_path), node.op_type};
  if (std::string layer = layer_of_parameters(node, graph); !layer.empty())
    return {std::move(layer), node.op_type};
  // PyTorch's newer exporter starts every name so.
  constexpr std::string_view kFiller = "node_";
  return {"", std::string(path.substr(path.starts_with(kFiller) ? kFiller.size() : 0))};
}

/// Transposed weights lose their name in the export, but the bias that is added next keeps its own.
void add_places(const Graph& graph, std::unordered_map<std::string, Place>& places) {
  std::unordered_map<std::string_view, std::string> layer_of_bias_added_to;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    Place place = place_of(node, graph);
    if (node.op_type == "Add") {
      const std::string layer = layer_of_parameters(node, graph);
      for (const std::string& input : node.inputs) layer_of_bias_added_to[input] = layer;
    } else if (node.op_type == "MatMul" && place.layer.empty() && !node.outputs.empty()) {
      const std::string& layer = layer_of_bias_added_to[node.outputs.front()];
      if (!layer.empty()) place = {layer, node.op_type};
    }
    places.emplace(node.name, std::move(place));
  }
}

/// From the last part alone to the whole path.
std::vector<std::string_view> ends_of(std::string_view layer) {
  std::vector<std::string_view> ends;
  for (std::size_t at = layer.size(); at > 0; --at) {
    if (layer[at - 1] == '/') ends.push_back(layer.substr(at));
  }
  ends.push_back(layer);
  return ends;
}

}  // namespace

std::unordered_map<std::string, std::string> node_labels(const Graph& graph) {
  std::unordered_map<std::string, Place> places;
  for (std::vector<const Graph*> pending{&graph}; !pending.empty();) {
    const Graph& next = *pending.back();
    pending.pop_back();
    add_places(next, places);
    for (const Node& node : next.nodes) pending.append_range(node.subgraphs());
  }

  std::unordered_set<std::string_view> layers;
  std::unordered_map<std::string_view, int> layers_ending_in;
  for (const auto& [node, place] : places) {
    if (!layers.insert(place.layer).second) continue;
    for (const std::string_view end : ends_of(place.layer)) ++layers_ending_in[end];
  }

  std::unordered_map<std::string, std::string> labels;
  for (const auto& [node, place] : places) {
    const std::vector<std::string_view> ends = ends_of(place.layer);
    const auto is_own = [&](std::string_view end) { return layers_ending_in.at(end) == 1; };
    const std::string layer(*std::ranges::find_if(ends.begin(), ends.end() - 1, is_own));
    // As in "LayerNorm/LayerNormalization".
    const bool repeats_layer = place.step.starts_with(ends.front());
    labels[node] = layer.empty() ? place.step : layer + "/" + (repeats_layer ? "" : place.step);
  }
  return labels;
}

}  // namespace onnx2expr::load

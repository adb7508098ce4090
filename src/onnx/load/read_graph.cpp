#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "onnx/load/file.hpp"
#include "onnx/load/proto.hpp"
#include "tensor/context.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::load {
namespace {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;
using Opsets = std::map<std::string, int>;

std::string canonical_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets with_imports(Opsets opsets, const Repeated<onnx::OperatorSetIdProto>& imports) {
  for (const auto& import : imports) {
    opsets[canonical_domain(import.domain())] =
        static_cast<int>(std::clamp<std::int64_t>(import.version(), INT32_MIN, INT32_MAX));
  }
  return opsets;
}

std::string type_name(const onnx::TypeProto& type) {
  switch (type.value_case()) {
    case onnx::TypeProto::kTensorType: return data_type_name(type.tensor_type().elem_type());
    case onnx::TypeProto::kSequenceType:
      return text("sequence({})", type_name(type.sequence_type().elem_type()));
    case onnx::TypeProto::kOptionalType:
      return text("optional({})", type_name(type.optional_type().elem_type()));
    case onnx::TypeProto::kMapType:
      return text("map({},{})", data_type_name(type.map_type().key_type()),
                  type_name(type.map_type().value_type()));
    case onnx::TypeProto::kSparseTensorType: return "sparse tensor";
    default: return "undeclared";
  }
}

ValueInfo read_value_info(const onnx::ValueInfoProto& proto, std::string name) {
  ValueInfo value{.name = std::move(name), .type_name = type_name(proto.type())};
  const onnx::TypeProto::Tensor& tensor = proto.type().tensor_type();
  value.element_type = find_element_type(tensor.elem_type());
  if (!tensor.has_shape()) return value;
  value.shape.emplace();
  for (const auto& dimension : tensor.shape().dim()) {
    DeclaredSize& declared = value.shape->emplace_back(std::nullopt, dimension.dim_param());
    // Some exporters write -1 for an unknown size.
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) declared.size = dimension.dim_value();
  }
  return value;
}

/// PyTorch's newer exporter lists the modules around a node, and then the node itself, as Python prints a
/// list:
/// "['', 'net', 'net.fc', 'linear']".
std::string module_path_of(const onnx::NodeProto& proto) {
  for (const auto& entry : proto.metadata_props()) {
    const std::size_t end = entry.value().rfind("', '");
    if (entry.key() != "pkg.torch.onnx.name_scopes" || end == std::string::npos) continue;
    const std::string modules = entry.value().substr(0, end);
    return modules.substr(modules.rfind('\'') + 1);
  }
  return "";
}

/// How the nodes of a graph or of an inlined function are read.
struct Scope {
  Opsets opsets;
  /// Goes before the names of a function's nodes and values, to keep them apart from the caller's.
  std::string prefix;
  /// A function's formal inputs and outputs, with the caller's names for them.
  std::map<std::string, std::string> arguments;
  decltype(Node::attributes) attributes;
  int depth = 0;

  std::string value_name(const std::string& name) const {
    if (name.empty()) return name;
    const auto argument = arguments.find(name);
    return argument != arguments.end() ? argument->second : prefix + name;
  }
};

void require_nesting(int depth) {
  if (depth > limits::kGraphNesting) {
    fail(ErrorKind::Limit,
         "functions and subgraphs nest more than {} deep, which is the limit. Inline the functions with "
         "onnx.inliner",
         limits::kGraphNesting);
  }
}

void require_node_count(std::int64_t count) {
  if (count > limits::kModelNodes) {
    fail(ErrorKind::Limit,
         "with its functions inlined, the model has more than {} nodes, which is the limit. Export a smaller "
         "model",
         limits::kModelNodes);
  }
}

class GraphReader {
 public:
  GraphReader(Source source, const Repeated<onnx::FunctionProto>& functions) : source_(std::move(source)) {
    for (const onnx::FunctionProto& function : functions) {
      const FunctionId id{canonical_domain(function.domain()), function.name(), function.overload()};
      if (!functions_.emplace(id, &function).second) {
        fail(ErrorKind::BadModel, "function '{}' is defined twice", function.name());
      }
    }
  }

  Graph read_main_graph(const onnx::GraphProto& proto, const Scope& scope) {
    inlined_size(proto.node(), 0);
    return read_graph(proto, scope);
  }

  void inline_call(const onnx::FunctionProto& function, const Node& call, const Scope& caller,
                   std::vector<Node>& nodes) {
    if (std::ssize(call.inputs) > function.input_size() ||
        std::ssize(call.outputs) > function.output_size()) {
      fail(ErrorKind::BadModel, "function '{}' has {} inputs and {} outputs, but node '{}' has {} and {}",
           function.name(), function.input_size(), function.output_size(), call.name, call.inputs.size(),
           call.outputs.size());
    }
    Scope scope{.opsets = with_imports(caller.opsets, function.opset_import()),
                .prefix = call.name + "::",
                .attributes = call.attributes,
                .depth = caller.depth + 1};
    require_nesting(scope.depth);
    for (int input = 0; input < function.input_size(); ++input) {
      scope.arguments[function.input(input)] = input < std::ssize(call.inputs) ? call.inputs[input] : "";
    }
    for (int output = 0; output < std::ssize(call.outputs); ++output) {
      const std::string& actual = call.outputs[output];
      if (actual.empty()) continue;
      const auto [argument, is_new] = scope.arguments.emplace(function.output(output), actual);
      // The function hands back one of its inputs, or one value twice.
      if (!is_new) nodes.push_back(identity(scope, argument->second, actual));
    }
    for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
      if (scope.attributes.contains(fallback.name())) continue;
      if (auto value = attribute_value(fallback, scope)) scope.attributes.emplace(fallback.name(), *value);
    }
    for (const onnx::NodeProto& node : function.node()) read_node(node, scope, nodes);
  }

 private:
  using FunctionId = std::tuple<std::string, std::string, std::string>;
  static constexpr std::int64_t kBeingMeasured = -1;

  const onnx::FunctionProto* called_function(const onnx::NodeProto& node) const {
    if (functions_.empty()) return nullptr;
    const auto found = functions_.find({canonical_domain(node.domain()), node.op_type(), node.overload()});
    return found != functions_.end() ? found->second : nullptr;
  }

  /// Refuses recursion and runaway growth before any node is built.
  std::int64_t inlined_size(const Repeated<onnx::NodeProto>& nodes, int depth) {
    require_nesting(depth);
    std::int64_t size = 0;
    for (const onnx::NodeProto& node : nodes) {
      ++size;
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) size += inlined_size(attribute.g().node(), depth + 1);
      }
      if (const onnx::FunctionProto* function = called_function(node)) {
        const auto [known, is_new] = function_sizes_.emplace(function, kBeingMeasured);
        if (is_new) known->second = inlined_size(function->node(), depth + 1);
        if (known->second == kBeingMeasured) {
          fail(ErrorKind::BadModel, "function '{}' calls itself, and ONNX allows no recursion",
               function->name());
        }
        size += known->second;
      }
      require_node_count(size);
    }
    return size;
  }

  Graph read_graph(const onnx::GraphProto& proto, const Scope& scope) {
    Graph graph;
    const auto add_initializer = [&](const std::string& name, const auto& tensor) {
      Initializer value = in_context([&] { return text("initializer '{}'", name); },
                                     [&] { return read_tensor(tensor, source_); });
      if (!graph.initializers.emplace(scope.value_name(name), std::move(value)).second) {
        fail(ErrorKind::BadModel, "two initializers are named '{}'", name);
      }
    };
    for (const auto& tensor : proto.initializer()) add_initializer(tensor.name(), tensor);
    for (const auto& tensor : proto.sparse_initializer()) add_initializer(tensor.values().name(), tensor);
    for (const auto& input : proto.input()) {
      if (input.name().empty()) fail(ErrorKind::BadModel, "an input has no name");
      const std::string name = scope.value_name(input.name());
      if (graph.initializers.contains(name)) {
        graph.replaceable.push_back(name);
      } else {
        graph.inputs.push_back(read_value_info(input, name));
      }
    }
    for (const auto& output : proto.output()) {
      graph.outputs.push_back(read_value_info(output, scope.value_name(output.name())));
    }
    graph.nodes.reserve(proto.node_size());
    for (const onnx::NodeProto& node : proto.node()) read_node(node, scope, graph.nodes);
    sort_nodes(graph);
    return graph;
  }

  std::shared_ptr<const Graph> read_subgraph(const onnx::GraphProto& proto, Scope scope) {
    require_nesting(++scope.depth);
    // A subgraph's own names hide a function's arguments.
    for (const auto& input : proto.input()) scope.arguments.erase(input.name());
    for (const auto& tensor : proto.initializer()) scope.arguments.erase(tensor.name());
    for (const auto& tensor : proto.sparse_initializer()) scope.arguments.erase(tensor.values().name());
    for (const onnx::NodeProto& node : proto.node()) {
      for (const std::string& output : node.output()) scope.arguments.erase(output);
    }
    return std::make_shared<Graph>(read_graph(proto, scope));
  }

  /// Nothing, for a reference to an attribute that the function's caller left out.
  std::optional<Attribute> attribute_value(const onnx::AttributeProto& proto, const Scope& scope) {
    if (!proto.ref_attr_name().empty()) {
      const auto bound = scope.attributes.find(proto.ref_attr_name());
      return bound != scope.attributes.end() ? std::optional(bound->second) : std::nullopt;
    }
    if (proto.type() == onnx::AttributeProto::GRAPH) return read_subgraph(proto.g(), scope);
    return in_context([&] { return text("attribute '{}'", proto.name()); },
                      [&] { return read_attribute(proto, source_); });
  }

  std::string distinct_name(const std::string& wanted) {
    std::string name = wanted;
    while (!name_uses_.emplace(name, 0).second) name = text("{}_{}", wanted, ++name_uses_[wanted]);
    return name;
  }

  void read_node(const onnx::NodeProto& proto, const Scope& scope, std::vector<Node>& nodes) {
    require_node_count(++node_count_);
    Node node{.name = distinct_name(scope.prefix + (proto.name().empty() ? proto.op_type() : proto.name())),
              .domain = canonical_domain(proto.domain()),
              .op_type = proto.op_type(),
              .module_path = module_path_of(proto)};
    if (node.op_type.empty()) fail(ErrorKind::BadModel, "node '{}' has no operator", proto.name());
    for (const std::string& input : proto.input()) node.inputs.push_back(scope.value_name(input));
    for (const std::string& output : proto.output()) node.outputs.push_back(scope.value_name(output));

    const onnx::FunctionProto* function = called_function(proto);
    in_context([&] { return text("node '{}' ({})", node.name, node.op_type); },
               [&] {
                 for (const onnx::AttributeProto& attribute : proto.attribute()) {
                   std::optional<Attribute> value = attribute_value(attribute, scope);
                   if (value && !node.attributes.emplace(attribute.name(), std::move(*value)).second) {
                     fail(ErrorKind::BadModel, "attribute '{}' is given twice", attribute.name());
                   }
                 }
                 if (function == nullptr) bind_operator(node, scope);
               });
    if (function != nullptr) {
      inline_call(*function, node, scope, nodes);
    } else {
      nodes.push_back(std::move(node));
    }
  }

  static void bind_operator(Node& node, const Scope& scope) {
    const auto imported = scope.opsets.find(node.domain);
    const std::optional<int> opset =
        imported != scope.opsets.end() ? imported->second : assumed_opset(node.domain);
    if (!opset || scope.opsets.empty()) {
      fail(ErrorKind::BadModel, "the model imports no opset of its domain '{}'",
           node.domain.empty() ? "ai.onnx" : node.domain);
    }
    node.opset = *opset;
    apply_schema(node);
  }

  Node identity(const Scope& scope, const std::string& input, const std::string& output) {
    Node node{.name = distinct_name(scope.prefix + "Identity"),
              .op_type = "Identity",
              .inputs = {input},
              .outputs = {output}};
    bind_operator(node, scope);
    return node;
  }

  Source source_;
  std::map<FunctionId, const onnx::FunctionProto*> functions_;
  std::map<const onnx::FunctionProto*, std::int64_t> function_sizes_;
  std::unordered_map<std::string, int> name_uses_;
  std::int64_t node_count_ = 0;
};

}  // namespace

Graph read_model(const onnx::ModelProto& proto, const Source& source) {
  Scope scope{.opsets = with_imports({}, proto.opset_import())};
  // Opset imports came with IR version 3.
  if (proto.ir_version() < 3) scope.opsets.emplace("", 1);
  Graph graph = GraphReader(source, proto.functions()).read_main_graph(proto.graph(), scope);
  if (!graph.captures.empty()) {
    const auto& [value, reader] = *graph.captures.begin();
    fail(ErrorKind::BadModel, "{} reads '{}', which no input, initializer or node defines", reader, value);
  }
  if (graph.outputs.empty()) fail(ErrorKind::BadModel, "the graph has no outputs");
  return graph;
}

Graph read_function(const onnx::FunctionProto& function, const Node& call) {
  // Values get names by position, since the call may pass one value twice.
  Node positional = call;
  for (std::size_t input = 0; input < call.inputs.size(); ++input) {
    if (!call.inputs[input].empty()) positional.inputs[input] = text("{}::input {}", call.name, input);
  }
  for (std::size_t output = 0; output < call.outputs.size(); ++output) {
    if (!call.outputs[output].empty()) positional.outputs[output] = text("{}::output {}", call.name, output);
  }
  Graph body;
  GraphReader({}, {}).inline_call(function, positional, {.opsets = {{call.domain, call.opset}}}, body.nodes);
  for (const std::string& input : positional.inputs) body.inputs.push_back({.name = input});
  for (const std::string& output : positional.outputs) body.outputs.push_back({.name = output});
  return body;
}

}  // namespace onnx2expr::load

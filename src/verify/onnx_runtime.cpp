#include "verify/onnx_runtime.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <expected>
#include <filesystem>
#include <mutex>
#include <numeric>
#include <set>
#include <utility>

#include "onnx/load/file.hpp"
#include "tensor/fail.hpp"
#include "verify/runner/process.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {
namespace {

using runner::Allowance;
using runner::Death;
using runner::Process;
using runner::Reader;
using runner::Request;
using runner::Task;
using runner::Writer;

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

/// Each allowance grows from these with the size of the model and of the inputs.
constexpr std::uint64_t kLeastBytes = 4096 * kMebibyte;
constexpr std::uint64_t kLeastSeconds = 60;
/// Only a Loop can go on for ever, and one that a ranking expression can express has few turns.
constexpr std::uint64_t kLeastSecondsWithLoop = 2;
/// Loading trees with categorical splits takes quadratic time.
constexpr std::uint64_t kLoadingSecondsForAMebibyte = 20;

constexpr int kMostExhaustions = 2;
constexpr int kMostCrashes = 32;

/// Documents go to the runner in batches, which grow for as long as all is well.
constexpr std::size_t kBatchGrowth = 16;
constexpr std::size_t kMostBatchDocuments = 4096;
constexpr std::size_t kMostBatchBytes = 16 * kMebibyte;

bool is_loop(const load::Node& node) { return node.op_type == "Loop"; }
bool multiplies_bytes(const load::Node& node) { return !load::byte_weights_of(node).empty(); }

/// Counts weights that are external or sparse too.
std::size_t size_of(const load::Model& model) {
  std::size_t weights = 0;
  for (const auto& [name, value] : model.graph.initializers) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) weights += tensor->bytes().size();
  }
  if (model.bytes) return std::max(weights, model.bytes->size());
  std::error_code is_gone;
  const std::size_t file = std::filesystem::file_size(model.path, is_gone);
  return is_gone ? weights : std::max(weights, file);
}

/// For a model and inputs of this size. It is never more than this process may use itself.
std::uint64_t memory_for(std::size_t bytes) {
  rlimit own{};
  getrlimit(RLIMIT_DATA, &own);
  return std::min<std::uint64_t>(own.rlim_cur, kLeastBytes + (16 * bytes));
}

/// For each of a ZipMap's keys in sorted order, as ONNX Runtime's maps hold them, its class.
template <class Label>
std::vector<std::int64_t> sorted_positions(const std::vector<Label>& labels) {
  std::vector<std::int64_t> positions(labels.size());
  std::ranges::iota(positions, 0);
  std::ranges::sort(positions, {}, [&](std::size_t position) -> const Label& { return labels[position]; });
  return positions;
}

std::vector<std::int64_t> zip_map_classes(const load::Graph& graph, std::string value) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->outputs.size() != 1 || node->outputs.front() != value) continue;
    if (node->op_type == "Identity") value = node->inputs.front();
    if (node->op_type != "ZipMap") continue;
    const auto strings = node->attribute<std::vector<std::string>>("classlabels_strings");
    if (!strings.empty()) return sorted_positions(strings);
    return sorted_positions(node->attribute<std::vector<std::int64_t>>("classlabels_int64s"));
  }
  return {};
}

void put_tensor(Writer& message, const Tensor& tensor) {
  message.put(load::data_type_of(tensor.element_type()));
  message.put_numbers(tensor.shape());
  if (tensor.element_type() == ElementType::String) {
    for (const std::string& string : tensor.cells<std::string>()) message.put_text(string);
  } else {
    message.put_text({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
  }
}

Tensor get_tensor(Reader& message) {
  const ElementType type = load::element_type_numbered(message.get<int>());
  Tensor tensor(type, message.get_numbers());
  if (type == ElementType::String) {
    for (std::string& string : tensor.mutable_cells<std::string>()) string = message.get_text();
  } else {
    message.get_text().copy(reinterpret_cast<char*>(tensor.mutable_bytes().data()), tensor.bytes().size());
  }
  return tensor;
}

Writer encode(std::span<const NamedTensors> documents) {
  Writer all;
  Writer one;
  for (const NamedTensors& document : documents) {
    one.clear();
    for (const auto& [name, tensor] : document) {
      one.put_text(name);
      put_tensor(one, tensor);
    }
    all.put_text(one.bytes());
  }
  return all;
}

Outcome decode(std::string_view reply) try {
  Reader message(reply);
  Outcome outcome{.failure = std::string(message.get_text())};
  while (!message.is_done()) outcome.outputs.push_back(get_tensor(message));
  return outcome;
} catch (const Error& cannot_be_held) {
  return {.failure = cannot_be_held.what()};
}

}  // namespace

/// The model in a runner, and what it takes to load it into another when that one dies.
class OnnxRuntime::Session {
 public:
  Session(const load::Model& model, const std::vector<std::string>& outputs, runner::Rewrites rewrites)
      : source_(model.bytes ? model.bytes
                            : std::make_shared<const std::string>(std::filesystem::absolute(model.path))),
        size_(size_of(model)),
        least_seconds_(any_node(model.graph, is_loop) ? kLeastSecondsWithLoop : kLeastSeconds) {
    loading_.put(runner::Loading{.is_path = !model.bytes, .rewrites = rewrites});
    const std::set<std::string_view> wanted(outputs.begin(), outputs.end());
    for (const load::ValueInfo& output : model.graph.outputs) {
      if (!wanted.empty() && !wanted.contains(output.name)) continue;
      loading_.put_text(output.name);
      loading_.put_numbers(output.element_type ? std::vector<std::int64_t>()
                                               : zip_map_classes(model.graph, output.name));
    }
    process_ = Process::take_idle();
    // An idle runner may have been killed since, which says nothing about this model.
    std::expected<std::string, Death> refusal = std::unexpected(Death());
    if (process_) refusal = load();
    if (!refusal) refusal = load();
    if (refusal && refusal->empty()) return;
    release();
    fail(ErrorKind::Unsupported, "{}", refusal ? *refusal : refusal.error().message);
  }
  ~Session() { release(); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  std::string describe() {
    const std::scoped_lock lock(mutex_);
    const std::expected<std::string, Death> reply =
        ask({Task::Describe, {kLeastSeconds, memory_for(size_)}}, {});
    if (!reply) fail(ErrorKind::Unsupported, "{}", reply.error().message);
    return *reply;
  }

  std::vector<Outcome> run_each(std::span<const NamedTensors> documents) {
    const std::scoped_lock lock(mutex_);
    std::vector<Outcome> outcomes;
    outcomes.reserve(documents.size());
    std::size_t batch = 1;
    // After a death in a batch, its documents run one by one, to show which of them is the cause.
    std::size_t suspects_end = 0;
    int exhaustions = 0;
    int crashes = 0;
    while (outcomes.size() < documents.size()) {
      batch = outcomes.size() < suspects_end ? 1 : std::min(batch, documents.size() - outcomes.size());
      const std::expected<std::size_t, Death> bytes =
          run(documents.subspan(outcomes.size(), batch), outcomes);
      if (bytes) {
        const std::size_t fitting = std::max<std::size_t>(kMostBatchBytes * batch / *bytes, 1);
        batch = std::min({batch * kBatchGrowth, kMostBatchDocuments, fitting});
      } else if (batch > 1) {
        suspects_end = outcomes.size() + batch;
      } else {
        const Death& death = bytes.error();
        outcomes.push_back({.failure = death.message, .is_fatal = true});
        if (death.is_exhaustion ? ++exhaustions < kMostExhaustions : ++crashes < kMostCrashes) continue;
        outcomes.resize(documents.size(),
                        {.failure = death.message + " for earlier documents, so this one was not tried",
                         .is_fatal = true});
      }
    }
    return outcomes;
  }

 private:
  std::expected<std::string, Death> ask(const Request& request,
                                        std::initializer_list<std::string_view> parts) {
    if (!process_) process_ = std::make_unique<Process>();
    if (std::optional<std::string> reply = process_->ask(request, parts)) return std::move(*reply);
    return std::unexpected(std::exchange(process_, nullptr)->death(request.allowance));
  }

  /// Returns why ONNX Runtime refuses the model, or "".
  std::expected<std::string, Death> load() {
    const Allowance allowance{.seconds = kLeastSeconds + (kLoadingSecondsForAMebibyte * size_ / kMebibyte),
                              .bytes = memory_for(size_)};
    return ask({Task::Load, allowance}, {loading_.bytes(), *source_});
  }

  /// Adds an outcome for each document, or none. Returns the bytes that went to and fro.
  std::expected<std::size_t, Death> run(std::span<const NamedTensors> documents,
                                        std::vector<Outcome>& outcomes) {
    if (!process_) {
      const std::expected<std::string, Death> refusal = load();
      if (!refusal) return std::unexpected(refusal.error());
      if (!refusal->empty()) {
        release();
        return std::unexpected(Death{"ONNX Runtime cannot load the model again: " + *refusal});
      }
    }
    const Writer inputs = encode(documents);
    const std::size_t bytes = inputs.bytes().size();
    const Allowance allowance{.seconds = least_seconds_ + ((size_ + (bytes / documents.size())) / kMebibyte),
                              .bytes = memory_for(size_ + bytes)};
    const std::expected<std::string, Death> reply = ask({Task::Run, allowance}, {inputs.bytes()});
    if (!reply) return std::unexpected(reply.error());
    for (Reader replies(*reply); !replies.is_done();) outcomes.push_back(decode(replies.get_text()));
    return bytes + reply->size();
  }

  void release() {
    if (process_) Process::leave_idle(std::move(process_));
  }

  /// The model's bytes, or its path.
  std::shared_ptr<const std::string> source_;
  Writer loading_;
  std::size_t size_;
  std::uint64_t least_seconds_;
  std::mutex mutex_;
  /// Null after a death.
  std::unique_ptr<Process> process_;
};

OnnxRuntime::OnnxRuntime(const load::Model& model, const std::vector<std::string>& outputs)
    : session_(std::make_shared<Session>(
          model, outputs,
          any_node(model.graph, multiplies_bytes) ? runner::Rewrites::ForBytes : runner::Rewrites::None)) {}

OnnxRuntime::OnnxRuntime(std::shared_ptr<const std::string> model, const std::vector<std::string>& outputs,
                         runner::Rewrites rewrites) {
  load::Model bare{.bytes = std::move(model)};
  for (const std::string& name : outputs) bare.graph.outputs.push_back({.name = name});
  session_ = std::make_shared<Session>(bare, outputs, rewrites);
}

std::vector<load::ValueInfo> OnnxRuntime::describe() const {
  const std::string reply = session_->describe();
  std::vector<load::ValueInfo> values;
  for (Reader message(reply); !message.is_done();) {
    load::ValueInfo value{.name = std::string(message.get_text())};
    value.element_type = load::find_element_type(message.get<int>());
    if (message.get<bool>()) value.shape.emplace();
    for (const std::int64_t size : message.get_numbers())
      value.shape.value().push_back({size < 0 ? std::nullopt : std::optional(size)});
    if (value.element_type) values.push_back(std::move(value));
  }
  return values;
}

std::vector<Tensor> OnnxRuntime::run(const NamedTensors& inputs) const {
  Outcome outcome = std::move(run_each({&inputs, 1}).front());
  if (outcome.failure.empty()) return std::move(outcome.outputs);
  fail(outcome.is_fatal ? ErrorKind::Unsupported : ErrorKind::BadData, "{}", outcome.failure);
}

std::vector<Outcome> OnnxRuntime::run_each(std::span<const NamedTensors> documents) const {
  return session_->run_each(documents);
}

std::string OnnxRuntime::name() { return "ONNX Runtime " + Process::version(); }

}  // namespace onnx2expr::verify

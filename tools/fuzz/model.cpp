// Any model, through the loader, the compiler and the parser, to the evaluator. A mutation changes one field
// of the ModelProto, so that most inputs get past the loader. ONNX's node tests make a good further corpus.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>

#include "fuzz.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "scratch_folder.hpp"
#include "verify/survey.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's own mutation of bytes.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace onnx2expr::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// Small, or past every limit: a size in between is a large job, and no fault.
constexpr std::array<std::int64_t, 20> kIntegers{
    0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 9, 11, 18, -1, -2, -3, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
constexpr std::array<float, 9> kFloats{0, 1, -1, 0.5F, 3, 1e30F, 1e-30F, INFINITY, NAN};
constexpr std::int64_t kMostCellsToRun = 1 << 20;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void mutate(onnx::ModelProto& model) {
    collect(model);
    const auto [message, field] = pick(sites_);
    if (random_() % 4 != 0 && field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) {
      change_value(*message, field);
    } else if (field->is_repeated()) {
      change_list(*message, field);
    } else {
      message->GetReflection()->ClearField(message, field);
    }
  }

 private:
  template <class List>
  const typename List::value_type& pick(const List& list) {
    return list[random_() % list.size()];
  }

  /// The fields that name values all draw on the same words.
  static std::string vocabulary_of(const FieldDescriptor* field) {
    const std::string name(field->name());
    return name == "input" || name == "output" ? "name" : name;
  }

  void collect(Message& message) {
    const auto* reflection = message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection->ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      sites_.emplace_back(&message, field);
      const bool is_list = field->is_repeated();
      for (int item = 0; item < (is_list ? reflection->FieldSize(message, field) : 1); ++item) {
        if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
          collect(is_list ? *reflection->MutableRepeatedMessage(&message, field, item)
                          : *reflection->MutableMessage(&message, field));
        } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
          words_[vocabulary_of(field)].push_back(is_list ? reflection->GetRepeatedString(message, field, item)
                                                         : reflection->GetString(message, field));
        }
      }
    }
  }

  std::string word_for(const FieldDescriptor* field) {
    static const std::vector<onnx2expr::Operator> kOperators = ops::list_operators();
    if (field->name() == "op_type") return pick(kOperators).name;
    std::string word = pick(words_[vocabulary_of(field)]);
    if (field->name() == "raw_data" && word.size() >= sizeof(std::int64_t)) {
      const std::int64_t number = pick(kIntegers);
      const std::size_t cell = random_() % (word.size() / sizeof number);
      word.replace(cell * sizeof number, sizeof number, reinterpret_cast<const char*>(&number),
                   sizeof number);
    } else if (random_() % 4 == 0) {
      const std::size_t size = word.size();
      word.resize(size + 16);
      word.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(word.data()), size, word.size()));
    }
    return random_() % 16 == 0 ? "" : word;
  }

  /// Sets the field. In a list, the new value takes the place of an old one, or is added.
  void change_value(Message& message, const FieldDescriptor* field) {
    using google::protobuf::Reflection;
    const Reflection* reflection = message.GetReflection();
    const auto put = [&]<class Value>(void (Reflection::*set)(Message*, const FieldDescriptor*, Value) const,
                                      void (Reflection::*add)(Message*, const FieldDescriptor*, Value) const,
                                      const auto& value) {
      (reflection->*(field->is_repeated() ? add : set))(&message, field, static_cast<Value>(value));
    };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        put(&Reflection::SetInt32, &Reflection::AddInt32, pick(kIntegers));
        break;
      case FieldDescriptor::CPPTYPE_INT64:
        put(&Reflection::SetInt64, &Reflection::AddInt64, pick(kIntegers));
        break;
      case FieldDescriptor::CPPTYPE_FLOAT:
        put(&Reflection::SetFloat, &Reflection::AddFloat, pick(kFloats));
        break;
      case FieldDescriptor::CPPTYPE_ENUM:
        put(&Reflection::SetEnumValue, &Reflection::AddEnumValue, random_() % 12);
        break;
      case FieldDescriptor::CPPTYPE_STRING:
        field->is_repeated() ? reflection->AddString(&message, field, word_for(field))
                             : reflection->SetString(&message, field, word_for(field));
        break;
      default: return;
    }
    if (field->is_repeated() && random_() % 4 != 0) remove_one(message, field);
  }

  void remove_one(Message& message, const FieldDescriptor* field) {
    const auto* reflection = message.GetReflection();
    const int size = reflection->FieldSize(message, field);
    reflection->SwapElements(&message, field, static_cast<int>(random_() % size), size - 1);
    reflection->RemoveLast(&message, field);
  }

  void change_list(Message& message, const FieldDescriptor* field) {
    const auto* reflection = message.GetReflection();
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE || random_() % 2 == 0) {
      remove_one(message, field);
      return;
    }
    const int copied = static_cast<int>(random_() % reflection->FieldSize(message, field));
    reflection->AddMessage(&message, field)->CopyFrom(reflection->GetRepeatedMessage(message, field, copied));
  }

  std::mt19937 random_;
  std::vector<std::pair<Message*, const FieldDescriptor*>> sites_;
  std::map<std::string, std::vector<std::string>> words_;
};

bool is_small(const ir::Program& program) {
  const auto has_few_cells = [](const ir::Input& input) {
    return cell_count(input.shape) <= kMostCellsToRun;
  };
  return std::ranges::all_of(program.inputs, has_few_cells) &&
         std::ranges::all_of(verify::output_nodes(program),
                             [](ir::Expr node) { return node.type().cell_count() <= kMostCellsToRun; });
}

bool is_stateless(std::size_t choice) { return choice % 8 == 1; }

/// Once a model is lowered, only a limit may stop it. `choice` picks among the optimizer's three ways.
void compile_and_run(const std::string& path, std::size_t choice) try {
  const Program program = compile(path, {.model = {.optimize = choice % 8 != 0},
                                         .profile = {.stateless = is_stateless(choice)},
                                         .verify = false});
  program.evaluate(program.sample_inputs(), 1);
} catch (const Error& error) {
  if (error.kind() == ErrorKind::Limit || error.kind() == ErrorKind::Unsupported) return;
  // The container cannot compare strings.
  if (error.kind() == ErrorKind::BadOption && is_stateless(choice)) return;
  throw std::logic_error(error.what());
}

}  // namespace

void try_input(std::string_view input) {
  static const ScratchFolder kFolder;
  [[maybe_unused]] static const std::string kExternalData = kFolder.put("weights", std::string(256, '?'));
  const std::string path = kFolder.put("m.onnx", input);
  if (is_small(ops::lower(load::load_file(path), {}))) compile_and_run(path, input.size());
}

}  // namespace onnx2expr::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  onnx::ModelProto model;
  if (seed % 16 == 0 || !model.ParseFromArray(data, static_cast<int>(size)) || !model.has_graph()) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  onnx2expr::fuzz::Mutator(seed).mutate(model);
  if (model.ByteSizeLong() > max_size || !model.SerializeToArray(data, static_cast<int>(max_size)))
    return size;
  return model.ByteSizeLong();
}

#include <filesystem>
#include <functional>

#include "onnx/load/file.hpp"
#include "onnx/load/proto.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"
#include "support/resource_cap.hpp"

namespace onnx2expr::testing {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

/// A model that returns its initializer `w`, which is float[2,2] {1,2,3,4} until `edit` changes it.
std::string model_with_weights(const std::function<void(TensorProto&, onnx::GraphProto&)>& edit) {
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(
      model_from_text("g () => (y) { y = Identity(w) }", {{"w", floats({2, 2}, {1, 2, 3, 4})}})));
  edit(*model.mutable_graph()->mutable_initializer(0), *model.mutable_graph());
  return model.SerializeAsString();
}

Tensor weights_of(const load::Model& model) { return std::get<Tensor>(model.graph.initializers.at("w")); }

std::string sparse_model(const Tensor& indices) {
  return model_with_weights([&](TensorProto&, onnx::GraphProto& graph) {
    graph.clear_initializer();
    onnx::SparseTensorProto& sparse = *graph.add_sparse_initializer();
    *sparse.mutable_values() = load::to_proto("w", floats({2}, {5, 7}));
    *sparse.mutable_indices() = load::to_proto("", indices);
    sparse.add_dims(2);
    sparse.add_dims(3);
  });
}

std::string external_model(const std::map<std::string, std::string>& entries) {
  return model_with_weights([&](TensorProto& weights, onnx::GraphProto&) {
    weights.clear_raw_data();
    weights.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : entries) {
      onnx::StringStringEntryProto& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  });
}

std::string bytes_of(const Tensor& tensor) { return load::to_proto("", tensor).raw_data(); }

TEST_CASE("Initializers are read from typed fields and from raw bytes") {
  const std::map<std::string, Tensor> cases{
      {"bool[2] w = {1, 0}", Tensor::from_int64s(ElementType::Bool, {2}, {1, 0})},
      {"int8[2] w = {-128, 127}", Tensor::from_int64s(ElementType::Int8, {2}, {-128, 127})},
      {"uint8[2] w = {0, 255}", Tensor::from_int64s(ElementType::UInt8, {2}, {0, 255})},
      {"int16[1] w = {-300}", Tensor::from_int64s(ElementType::Int16, {1}, {-300})},
      {"uint16[1] w = {65535}", Tensor::from_int64s(ElementType::UInt16, {1}, {65535})},
      {"int32 w = {-7}", Tensor::from_int64s(ElementType::Int32, {}, {-7})},
      {"uint32[1] w = {4294967295}", Tensor::from_int64s(ElementType::UInt32, {1}, {4294967295})},
      {"int64[1] w = {9223372036854775807}", int64s({1}, {INT64_MAX})},
      {"uint64[1] w = {9007199254740993}", Tensor::from_int64s(ElementType::UInt64, {1}, {9007199254740993})},
      {"float16[2] w = {15360, 49152}", Tensor::from_doubles(ElementType::Float16, {2}, {1, -2})},
      {"bfloat16[1] w = {16256}", Tensor::from_doubles(ElementType::BFloat16, {1}, {1})},
      {"float[1,2] w = {0.5, -1.0}", floats({1, 2}, {0.5, -1})},
      {"float[0,2] w = {}", floats({0, 2}, {})},
      {"double[1] w = {0.1}", Tensor::from_doubles(ElementType::Double, {1}, {0.1})},
      {R"(string[2] w = {"a", ""})", Tensor::from_strings({2}, {"a", ""})},
  };
  for (const auto& [declared, expected] : cases) {
    CAPTURE(declared);
    CHECK(weights_of(load::load_bytes(
              model_from_text("g () => (y) <" + declared + "> { y = Identity(w) }"))) == expected);
    CHECK(weights_of(load::load_bytes(
              model_from_text("g () => (y) { y = Identity(w) }", {{"w", expected}}))) == expected);
  }
}

TEST_CASE("Any byte but zero is a true cell") {
  const std::string model = model_with_weights([](TensorProto& weights, onnx::GraphProto&) {
    weights.set_data_type(TensorProto::BOOL);
    weights.set_raw_data(std::string("\0\1\2\xff", 4));
  });
  CHECK(weights_of(load::load_bytes(model)) == Tensor::from_int64s(ElementType::Bool, {2, 2}, {0, 1, 1, 1}));
}

TEST_CASE("A type that we cannot hold is no error until it is used") {
  const std::string model = model_with_weights(
      [](TensorProto& weights, onnx::GraphProto&) { weights.set_data_type(TensorProto::FLOAT8E5M2); });
  CHECK(std::get<load::UnsupportedTensor>(load::load_bytes(model).graph.initializers.at("w")).type_name ==
        "float8e5m2");
}

TEST_CASE("Sparse initializers become dense") {
  const Tensor expected = floats({2, 3}, {0, 5, 0, 0, 0, 7});
  CHECK(weights_of(load::load_bytes(sparse_model(int64s({2}, {1, 5})))) == expected);
  CHECK(weights_of(load::load_bytes(sparse_model(int64s({2, 2}, {0, 1, 1, 2})))) == expected);
  check_error([] { load::load_bytes(sparse_model(int64s({2, 2}, {0, 3, 1, 2}))); }, ErrorKind::BadModel,
              {"'w'", "index 3"});
  check_error([] { load::load_bytes(sparse_model(int64s({3}, {0, 1, 2}))); }, ErrorKind::BadModel,
              {"2 sparse values"});
}

TEST_CASE("Weights that do not fit their shape are refused before memory is taken") {
  const ResourceCap cap;
  const auto with_size = [](std::int64_t size) {
    return [=] {
      load::load_bytes(
          model_with_weights([&](TensorProto& weights, onnx::GraphProto&) { weights.set_dims(0, size); }));
    };
  };
  check_error(with_size(3), ErrorKind::BadModel,
              {"initializer 'w'", "float[3,2] needs 24 bytes, but has 16", "export it again"});
  check_error(with_size(1 << 29), ErrorKind::BadModel, {"but has 16"});
  check_error(with_size(-2), ErrorKind::BadModel, {"[-2,2] has a negative size"});
  check_error(with_size(std::int64_t{1} << 40), ErrorKind::Limit, {"the limit is"});
  check_error(with_size(INT64_MAX), ErrorKind::Limit, {"64 bits"});
  check_error(
      [] { load::load_bytes(model_from_text("g () => (y) <float[3] w = {1, 2}> { y = Identity(w) }")); },
      ErrorKind::BadModel, {"needs 3 values, but has 2"});
}

TEST_CASE("External data") {
  const ResourceCap cap;
  const TemporaryFolder folder;
  const Tensor weights = floats({2, 2}, {9, 8, 7, 6});
  const std::string path = folder / "model/m.onnx";
  write_file(folder / "model/sub/w.bin", "pad" + bytes_of(weights));
  write_file(folder / "outside.bin", bytes_of(weights));
  const auto loading = [&](const std::map<std::string, std::string>& entries) {
    write_file(path, external_model(entries));
    return [&] { return load::load_file(path); };
  };

  SECTION("is read at its offset") {
    CHECK(weights_of(loading({{"location", "sub/w.bin"}, {"offset", "3"}, {"length", "16"}})()) == weights);
    CHECK(weights_of(loading({{"location", "./sub/w.bin"}, {"offset", "3"}})()) == weights);
  }
  SECTION("must be there, and long enough") {
    check_error(loading({{"location", "gone.bin"}}), ErrorKind::Io,
                {path, "'w'", "gone.bin", "beside the model"});
    check_error(loading({{"location", "sub"}}), ErrorKind::Io, {"not a regular file"});
    check_error(loading({{"location", "sub/w.bin"}, {"offset", "4"}}), ErrorKind::BadModel,
                {"16 bytes at offset 4", "only 19"});
    check_error(loading({{"location", "sub/w.bin"}, {"offset", "18446744073709551615"}}), ErrorKind::BadModel,
                {"only 19"});
    check_error(loading({{"location", "sub/w.bin"}, {"offset", "-1"}}), ErrorKind::BadModel,
                {"offset", "'-1'"});
    check_error(loading({{"location", "sub/w.bin"}, {"length", "12"}}), ErrorKind::BadModel,
                {"needs 16 bytes", "length 12"});
    check_error(loading({}), ErrorKind::BadModel, {"no location"});
  }
  SECTION("must lie in the model's folder") {
    fs::create_symlink("../outside.bin", folder / "model/link.bin");
    for (const std::string& location : {std::string("../outside.bin"), std::string("sub/../../outside.bin"),
                                        std::string("link.bin"), folder / "outside.bin"}) {
      check_error(loading({{"location", location}}), ErrorKind::BadModel, {"inside the model's folder"});
    }
  }
  SECTION("is found in a cache whose files are all links") {
    write_file(folder / "blobs/1f", external_model({{"location", "m.data"}}));
    write_file(folder / "blobs/2e", bytes_of(weights));
    fs::create_symlink("../blobs/1f", path);
    fs::create_symlink("../blobs/2e", folder / "model/m.data");
    CHECK(weights_of(load::load_file(path)) == weights);
  }
  SECTION("needs a path") {
    check_error([] { load::load_bytes(external_model({{"location", "w.bin"}})); }, ErrorKind::BadModel,
                {"by its path"});
  }
}

TEST_CASE("A tensor file holds what was written") {
  const TemporaryFolder folder;
  for (const Tensor& tensor :
       {floats({1, 2}, {0.5, -3}), int64s({}, {INT64_MIN}), Tensor::from_strings({1}, {"x y"})}) {
    write_file(folder / "t.pb", load::serialize("t", tensor));
    CHECK(load::read_tensor_file(folder / "t.pb") == tensor);
  }
  write_file(folder / "t.pb", "not a tensor");
  check_error([&] { load::read_tensor_file(folder / "t.pb"); }, ErrorKind::BadData, {"t.pb", "TensorProto"});
}

}  // namespace
}  // namespace onnx2expr::testing

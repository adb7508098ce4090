#include <iostream>
#include <onnx2expr/onnx2expr.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  try {
    const onnx2expr::Program program = onnx2expr::compile(argv[1]);
    std::cout << program.verification()->summary() << '\n';
    onnx2expr::compile("no-such-model.onnx");
  } catch (const onnx2expr::Error& error) {
    std::cout << "caught: " << error.what() << '\n';
  }
}

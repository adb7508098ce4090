# The pinned development environment. `tools/dev` creates it, and updates it when this file changes.
name: onnx2expr
channels:
  - conda-forge
dependencies:
  # Libraries
  - libonnx=1.22
  - libprotobuf=7.35
  - onnxruntime-cpp=1.24.2=*_cpu  # For its headers. The library that we run is the wheel's, below.
  - fmt=12
  - cli11=2
  - libhwy=1.4
  - tbb-devel=2023
  - simdjson=4
  - nlohmann_json=3
  - lz4-c=1
  - libzip=1
  - pugixml=1
  - xxhash=0.8
  - eigen=5
  # Tests
  - catch2=3
  - onnx=1.22
  - python=3.11
  - numpy=2
  - xz
  # Tools
  - cxx-compiler=2
  - cmake=4
  - ninja=1
  - ccache=4
  - clang-tools=22
  - clang-22  # Has the built-in headers that clang-tidy needs.
  - nanobind=2
  - patchelf
  - ruff
  - mypy
  - pip
  # From PyPI, as conda-forge has only older ones. They go into wheels/ in the environment, without dependencies.
  - pip:
      - onnxruntime==1.32.0
      - onnx==1.24.0

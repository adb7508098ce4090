<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of the harness. tools/dev asks Maven for the class path and runs javac itself. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>onnx2expr</groupId>
  <artifactId>vespa-java-judge</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>com.yahoo.vespa</groupId>
      <artifactId>application</artifactId>
      <version>8.700.24</version>
    </dependency>
    <!-- Vespa's jars have ONNX Runtime's classes, but not its native library. This is the version that they name. -->
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <version>1.23.2</version>
    </dependency>
    <!-- Vespa's import of XGBoost's .ubj files needs this, and its jars do not ask for it. -->
    <dependency>
      <groupId>com.dev-smart</groupId>
      <artifactId>ubjson</artifactId>
      <version>0.1.8</version>
    </dependency>
  </dependencies>
</project>

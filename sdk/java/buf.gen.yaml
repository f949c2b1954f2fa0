# Maven runs this in every build, after it has put the programs in target/tools.
version: v2
inputs:
  - directory: ../../proto
managed:
  enabled: true
  override:
    - file_option: java_package_prefix
      value: dev
clean: true
plugins:
  - protoc_builtin: java
    protoc_path: target/tools/protoc.exe
    out: target/generated-sources/proto
  - local: target/tools/protoc-gen-grpc-java.exe
    out: target/generated-sources/proto

version: v2
inputs:
  - directory: ../../proto
managed:
  enabled: true
  override:
    - file_option: go_package
      value: firesteel.dev/sdk/go/firesteelpb
clean: true
plugins:
  - local: protoc-gen-go
    out: firesteelpb
    opt: module=firesteel.dev/sdk/go/firesteelpb
  - local: protoc-gen-go-grpc
    out: firesteelpb
    opt: module=firesteel.dev/sdk/go/firesteelpb

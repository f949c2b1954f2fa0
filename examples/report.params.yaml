# Values for report.yaml: firesteel render examples/report.yaml --params examples/report.params.yaml
table: orders
executors: 8
regions: [se, no, 007]

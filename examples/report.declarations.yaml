# The parameters of report.yaml, for `firesteel template put --parameters`.
- name: table
  type: string
  pattern: "[a-z_]+"
  description: The table to report on
- name: executors
  type: integer
  default: 2
  minimum: 1
  maximum: 50
- name: regions
  type: list
  default: []

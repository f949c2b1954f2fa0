---
spark:
  apiGroup: sparkoperator.k8s.io
  version: v1beta2
  kind: SparkApplication
  metadata:
    name: Report_{{ ds_nodash }}
    namespace: elsewhere
  spec:
    type: Python
    sparkVersion: 3.10
    image: replaced
    mainApplicationFile: local:///replaced.py
    numExecutors: 2
    sparkConf:
      spark.report.day: {{ ds }}
    driver:
      env:
        - name: WAREHOUSE
          value: {{ conn.warehouse.password | tojson }}
    arguments:
      - {{ ds_nodash }}
      - 010
      - no
      - "{{ '{{ not rendered again }}' }}"
      - out.json
kubernetes:
  env_vars: {STAGE: test}
  in_cluster: true
  conn_id: kubernetes_default

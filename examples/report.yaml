# A daily job, written as for Airflow. Its image and script are made up: render it, do not run it.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: report-{{ table }}-{{ ds_nodash }}
spec:
  type: Python
  sparkVersion: 4.0.1
  image: registry.example.com/reports:1.10
  mainApplicationFile: local:///app/report.py
  arguments:
    - --table={{ table }}
    - --from={{ macros.ds_add(ds, -7) }}
    - --to={{ ds }}
    {%- for region in regions | default([]) %}
    - --region={{ region }}
    {%- endfor %}
  driver:
    memory: 2g
  executor:
    instances: {{ executors | default(2) }}
    memory: 4g

# Estimates pi with the script that every Spark image holds.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pi-{{ ds_nodash }}
spec:
  type: Python
  sparkVersion: 4.0.1
  image: spark:4.0.1
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  arguments:
    - {{ partitions | default(2) }}
  driver:
    memory: 512m
  executor:
    instances: 1

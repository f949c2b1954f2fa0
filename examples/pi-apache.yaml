# The job of pi.yaml, for the Apache operator.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: pi-{{ ds_nodash }}
spec:
  pyFiles: local:///opt/spark/examples/src/main/python/pi.py
  driverArgs:
    - {{ partitions | default(2) }}
  runtimeVersions:
    sparkVersion: 4.0.1
  sparkConf:
    spark.kubernetes.container.image: spark:{{SPARK_VERSION}}
    spark.driver.memory: 512m
    spark.executor.instances: 1

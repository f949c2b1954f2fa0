apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: load-{{ table }}-{{ ds_nodash }}
  labels:
    team: "{{ team }}"
    pipeline: warehouse-load
spec:
  type: Scala
  mode: cluster
  sparkVersion: 4.0.1
  image: registry.example.com/data/warehouse:4.0.1
  imagePullPolicy: IfNotPresent
  mainClass: com.example.warehouse.Load
  mainApplicationFile: local:///opt/jobs/warehouse.jar
  arguments:
    - --table={{ table }}
    - --from={{ macros.ds_add(ds, -7) }}
    - --to={{ ds }}
    - --shard={{ shard }}
    - --output=s3a://warehouse/{{ team }}/{{ table }}/day={{ ds }}
  sparkConf:
    spark.sql.shuffle.partitions: "{{ executors * 16 }}"
    spark.sql.adaptive.enabled: true
    spark.sql.sources.partitionOverwriteMode: dynamic
    spark.serializer: org.apache.spark.serializer.KryoSerializer
    spark.eventLog.enabled: true
    spark.eventLog.dir: s3a://warehouse/spark-events
  hadoopConf:
    fs.s3a.committer.name: magic
    fs.s3a.connection.maximum: 200
  restartPolicy:
    type: OnFailure
    onFailureRetries: 2
    onFailureRetryInterval: 30
    onSubmissionFailureRetries: 3
    onSubmissionFailureRetryInterval: 30
  driver:
    cores: 1
    memory: 2g
    serviceAccount: spark
    env:
      - name: RUN_ID
        value: "{{ run_id }}"
  executor:
    instances: {{ executors }}
    cores: 4
    memory: 8g
    memoryOverhead: 1g
    nodeSelector:
      pool: spot

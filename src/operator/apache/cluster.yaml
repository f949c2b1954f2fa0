# The fields of spark.apache.org/v1 SparkCluster, without the depths of Kubernetes' own types.
group: &group
  serviceMetadata: any
  serviceSpec: any
  statefulSetMetadata: any
  statefulSetSpec:
    minReadySeconds: integer
    ordinals: any
    persistentVolumeClaimRetentionPolicy: any
    podManagementPolicy: string
    replicas: integer
    revisionHistoryLimit: integer
    selector: any
    serviceName: string
    template: any
    updateStrategy: any
    volumeClaimTemplates: [any]

schema:
  clusterTolerations!:
    instanceConfig!: {initWorkers!: integer, maxWorkers!: integer, minWorkers!: integer}
  masterSpec: *group
  runtimeVersions!: {jdkVersion: string, scalaVersion: string, sparkVersion!: string}
  sparkConf: {"*": string}
  workerSpec:
    <<: *group
    horizontalPodAutoscalerSpec: any

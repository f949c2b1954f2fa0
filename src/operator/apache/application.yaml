# The fields of spark.apache.org/v1 SparkApplication, without the depths of Kubernetes' own types.
schema:
  applicationTolerations:
    applicationTimeoutConfig: {"*": integer}
    instanceConfig: {initExecutors: integer, maxExecutors: integer, minExecutors: integer}
    resourceRetainDurationMillis: integer
    resourceRetainPolicy: Always|Never|OnFailure
    restartConfig:
      maxRestartAttempts: integer
      maxRestartOnFailure: integer
      maxRestartOnSchedulingFailure: integer
      restartBackoffMillis: integer
      restartBackoffMillisForFailure: integer
      restartBackoffMillisForSchedulingFailure: integer
      restartCounterResetMillis: integer
      restartPolicy: Always|Never|OnFailure|OnInfrastructureFailure
    ttlAfterStopMillis: integer
  configMapSpecs: [any]
  deploymentMode: ClientMode|ClusterMode
  driverArgs: [string]
  driverGrpcRouteList: [any]
  driverHttpRouteList: [any]
  driverServiceIngressList: [any]
  driverSpec: {podTemplateSpec: any}
  executorSpec: {podTemplateSpec: any}
  files: string
  jars: string
  mainClass: string
  proxyUser: string
  pyFiles: string
  runtimeVersions!: {jdkVersion: string, scalaVersion: string, sparkVersion!: string}
  sparkConf: {"*": string}
  sparkRFiles: string

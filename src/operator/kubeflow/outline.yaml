# The fields of sparkoperator.k8s.io/v1beta2, without the depths of Kubernetes' own types.
strings: &strings {"*": string}
pod: &pod
  affinity: any
  annotations: *strings
  configMaps: [{name!: string, path!: string}]
  coreLimit: string
  coreRequest: string
  cores: positive
  dnsConfig: any
  env: [{name!: string, value: string, valueFrom: any}]
  envFrom: [any]
  envSecretKeyRefs: {"*": {name!: string, key!: string}}
  envVars: *strings
  gpu: {name!: string, quantity!: integer}
  hostAliases: [any]
  hostNetwork: boolean
  image: string
  initContainers: [any]
  javaOptions: string
  labels: *strings
  lifecycle: any
  memory: string
  memoryLimit: string
  memoryOverhead: string
  nodeSelector: *strings
  podSecurityContext: any
  ports: [any]
  priorityClassName: string
  schedulerName: string
  secrets: [{name!: string, path!: string, secretType!: string}]
  securityContext: any
  serviceAccount: string
  shareProcessNamespace: boolean
  sidecars: [any]
  template: any
  terminationGracePeriodSeconds: integer
  tolerations:
    - {effect: string, key: string, operator: string, tolerationSeconds: integer, value: string}
  volumeMounts: [any]

schema:
  arguments: [string]
  batchScheduler: string
  batchSchedulerOptions: {priorityClassName: string, queue: string, resources: any}
  deps:
    archives: [string]
    excludePackages: [string]
    files: [string]
    jars: [string]
    packages: [string]
    pyFiles: [string]
    repositories: [string]
  driver!:
    <<: *pod
    kubernetesMaster: string
    podName: string
    serviceAnnotations: *strings
    serviceLabels: *strings
  driverIngressOptions: [any]
  driverPodDisruptionBudget: boolean
  dynamicAllocation:
    enabled: boolean
    initialExecutors: count
    maxExecutors: count
    minExecutors: count
    shuffleTrackingEnabled: boolean
    shuffleTrackingTimeout: integer
  executor!:
    <<: *pod
    deleteOnTermination: boolean
    instances: positive
  failureRetries: count
  hadoopConf: *strings
  hadoopConfigMap: string
  image: string
  imagePullPolicy: string
  imagePullSecrets: [string]
  mainApplicationFile!: string
  mainClass: string
  memoryOverheadFactor: string
  mode: cluster|client
  monitoring: any
  nodeSelector: *strings
  proxyUser: string
  pythonVersion: 2|3
  restartPolicy:
    onFailureRetries: count
    onFailureRetryInterval: positive
    onSubmissionFailureRetries: count
    onSubmissionFailureRetryInterval: positive
    type: Never|Always|OnFailure
  retryInterval: integer
  sparkConf: *strings
  sparkConfigMap: string
  sparkUIOptions: any
  sparkVersion!: string
  suspend: boolean
  timeToLiveSeconds: integer
  type!: Java|Python|Scala|R
  volumes: [any]

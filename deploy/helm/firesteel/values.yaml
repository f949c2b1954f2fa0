# Required: image.repository, database.secretName, config.targets and config.auth.

image:
  # Where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # sha256:HEX. Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

database:
  # A Secret in the release's namespace, and its key that holds postgres://USER:PASSWORD@HOST/NAME.
  secretName: ""
  key: url
  # Behind PgBouncer: the key of a direct URL, with which an init container migrates.
  # The service then runs with --no-migrate and --pooled.
  migrationKey: ""

# The service's configuration file, key for key. It holds only digests of tokens, and no secret.
# Quote versions, also as keys: Helm reads a bare 3.10 as 3.1.
config:
  targets: {}

# Secrets whose keys become files beside the configuration file, which can then name them:
# `tls: {cert: tls.crt, key: tls.key}`, a cluster's `kubeconfig: west.yaml`, a channel's `url_file`,
# or an OpenID provider's `client_secret_file`.
# Each is {name: NAME}, with `items` as in a projected volume to pick or rename keys.
secretFiles: []

# With config.auth and no config.tls, the chart makes a certificate for the Service and localhost.
# These are more DNS names or IP addresses for it, such as a load balancer's.
certificateNames: []

# A mesh or proxy encrypts callers' connections, so make no certificate and serve without TLS.
allowPlaintext: false

# Replace the pods when `config` changes, so that `helm upgrade --wait` returns once it is in force and
# fails if it is refused. With false they read it within a minute or two, and streams stay open.
restartOnConfigChange: true

# Serve without config.auth. Whoever reaches the Service can then run code in the cluster.
allowAnonymous: false

# Let a target use the release's namespace. Its jobs can then read the database's URL and the TLS keys.
allowJobsInReleaseNamespace: false

# `helm uninstall` first runs a Job that frees jobs' resources. `helm template` leaves it out, since
# kubectl would run it at once. Set this if your tool knows pre-delete hooks.
alwaysRenderUninstallHook: false

serviceAccount:
  create: true
  # Default: the release's full name.
  name: ""
  annotations: {}

rbac:
  # The service's rights in each target's namespace on this cluster, and to review tokens if
  # config.auth.service_accounts names this cluster.
  create: true
  # For a namespace that has left config.targets while jobs remain in it. `helm upgrade` sees that
  # by itself; `helm template` cannot.
  extraNamespaces: []

jobAccounts:
  # The accounts that this cluster's targets name in `service_account`, with a driver's rights.
  # One that exists already gets the rights, and is otherwise left as it is.
  # Accounts and rights outlast the release, as running jobs do.
  create: true
  # By account name, such as {spark: {iam.gke.io/gcp-service-account: ...}}.
  annotations: {}

replicas: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

listen:
  # "::" on an IPv6 cluster. Not loopback, which the kubelet's probes cannot reach.
  address: 0.0.0.0
  # gRPC, the JSON API and the console.
  grpcPort: 50051
  # /metrics, /healthz and /readyz, without authentication.
  httpPort: 9090
  # Uploaded files, for Spark's pods: without TLS, behind a ClusterIP Service of its own.
  filesPort: 50052

service:
  type: ClusterIP
  port: 50051
  annotations: {}

# Publishes the console and the JSON API. gRPC callers keep using the Service.
ingress:
  enabled: false
  # Default: the cluster's default class.
  className: ""
  # The pods serve TLS by default, and most controllers must be told so, each in its own way.
  annotations: {}
  # Also the default of config.public_url: https://HOST, or http://HOST without tlsSecret.
  host: ""
  # A Secret of type kubernetes.io/tls, with a certificate for the host.
  tlsSecret: ""

# Serves running jobs' Spark UIs. For that the service gets `pods/proxy` in the targets' namespaces,
# which reaches every port of every pod there.
sparkUi:
  enabled: false
  # Of the container and of the Service.
  port: 50053
  # Like `ingress`, and only with sparkUi.enabled. Its host is the default of config.ui_url.
  # It cannot be the console's host, since a job's author controls the pages served there.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    host: ""
    tlsSecret: ""

logFormat: json

# Callers cannot take a replica beyond 512 MiB. The rest is for its clusters' watches and logs.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {cpu: "2", memory: 768Mi}

# More variables, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []
envFrom: []

# Room for a kubeconfig's credential plugin, or a database proxy (restartPolicy: Always).
# An init container's securityContext is laid over the one below.
initContainers: []
volumes: []
volumeMounts: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Default: prefer different nodes and zones.
topologySpreadConstraints: []

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where you publish docs/operations.md. Each alert then links to its section.
  runbookUrl: ""

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach the gRPC port, and the HTTP port. The targets' namespaces
  # and the clients may reach the port for files. The clients may also reach the Spark UIs.
  # With an Ingress, list its controller among the clients.
  clients: []
  scrapers: []
  # Egress rules for Postgres, the API servers, `storage`, channels, OpenID providers and a collector.
  # DNS is added. Empty: no limit.
  egress: []

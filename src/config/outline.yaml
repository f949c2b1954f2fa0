# The keys of the configuration file. Where `any` stands, more than one form is accepted.
strings: &strings {"*": string}

schema:
  public_url: string
  ui_url: string
  storage: string
  files: {url: string, max_size: string, ttl: string}
  event_retention: string
  audit_retention: string
  usage_labels: [string]
  clusters:
    "*": {kubeconfig: string, context: string, max_backlog: count, publish_events: boolean}
  targets:
    "*":
      default: boolean
      namespace: string
      clusters: any
      operator: string
      spark_version: string
      images: *strings
      spark_conf: *strings
      service_account: any
      node_selector: {driver: *strings, executor: *strings}
      virtual_cluster_config: any
      resource_ttl: string
      record_ttl: string
      start_timeout: string
      timeout: string
      stall_timeout: string
      retry: {max_attempts: positive, backoff: string, max_backoff: string, causes: [string], max_memory: string}
      limits: {jobs: positive, cores: string, memory: string, queued: positive}
      policy:
        images: [string]
        service_accounts: [string]
        host_access: boolean
        secrets: [string]
        allow: [string]
      prices: {core_hour: number, gib_hour: number}
      history_url: string
      storage: string
  diagnosis:
    rules: [{pattern!: string, cause!: string, retryable: boolean, advice: string}]
  notifications:
    "*":
      url: string
      url_file: string
      format: json|slack
      secret_file: string
      when: [failed|overdue|stuck|succeeded|cancelled|retrying|schedule_missed]
      targets: [string]
      labels: *strings
  tls: {cert!: string, key!: string, client_ca: string}
  auth:
    tokens: {"*": [string]}
    service_accounts: [{cluster!: string, audience!: string}]
    oidc:
      - name!: string
        issuer!: string
        audience: string
        client_id: string
        client_secret_file: string
        scopes: [string]
        groups_claim: string
    grants!: [{who!: [string], role!: viewer|submitter|admin, targets: [string]}]

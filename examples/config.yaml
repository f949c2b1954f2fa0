# Two targets in one cluster. Try it with: firesteel dev --config examples/config.yaml
targets:
  etl:
    default: true
    namespace: etl
    images: {"3.5": "spark:3.5.6", "4.0": "spark:4.0.1"}
    service_account: spark
    timeout: 12h
    limits: {jobs: 2, cores: 64, memory: 256Gi}
  adhoc:
    namespace: adhoc
    operator: apache
    images: {"4.0": "spark:4.0.1"}
    resource_ttl: 10m
    record_ttl: 7d
    limits: {jobs: 1}

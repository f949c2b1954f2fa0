# The least that an installation needs. firesteel/values.yaml has every setting.
image:
  repository: registry.example.com/firesteel
database:
  secretName: firesteel-database
config:
  targets:
    etl:
      namespace: spark
      service_account: spark
      images: {"4.0": "spark:4.0.1"}
  auth:
    service_accounts: [{cluster: default, audience: firesteel}]
    grants:
      - {who: ["sa:default:firesteel:admin"], role: admin}
      - {who: ["sa:default:airflow:worker"], role: submitter, targets: [etl]}

apiVersion: v2
name: firesteel
description: A gRPC service that runs Spark jobs on Kubernetes for other services
type: application
version: 0.1.0
appVersion: "0.1.0"
# For the preStop sleep, which needs no shell in the image.
kubeVersion: ">=1.30.0-0"
keywords: [spark, grpc, airflow]

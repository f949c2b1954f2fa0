# What stands around the spec of every kind.
schema:
  apiVersion: string
  kind: string
  metadata:
    annotations: {"*": string}
    finalizers: [string]
    labels: {"*": string}
    name: string
    namespace: string
    ownerReferences: [any]
  spec!: any
  status: any

locals {
  # Reads a cluster's path, or the start of one of its pools' paths.
  cluster_pattern = "projects/(?P<project>[^/]+)/(?:locations|zones)/(?P<location>[^/]+)/clusters/(?P<name>[^/]+)"

  cluster      = regex(local.cluster_pattern, var.gke_cluster_target)
  cluster_path = "projects/${local.cluster.project}/locations/${local.cluster.location}/clusters/${local.cluster.name}"
  namespace    = kubernetes_namespace_v1.this.metadata[0].name
  labels       = { "firesteel.dev/target" = var.name }
}

resource "kubernetes_namespace_v1" "this" {
  metadata {
    name = coalesce(var.kubernetes_namespace, var.name)
    # A driver can create any pod that admission allows, whatever the target's policy says.
    labels = merge(local.labels, { "pod-security.kubernetes.io/enforce" = var.pod_security_level })
  }
}

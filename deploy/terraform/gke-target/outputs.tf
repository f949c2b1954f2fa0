output "targets" {
  description = "The target under its name: an entry for `targets` in Firesteel's configuration."
  value = {
    (var.name) = {
      virtual_cluster_config = {
        kubernetes_cluster_config = {
          kubernetes_namespace = local.namespace
          kubernetes_software_config = {
            component_version = var.component_version
            # With the accounts spelled out, `firesteel status` checks their annotations.
            properties = merge(var.properties, {
              for account, property in local.account_properties : property => local.google_accounts[account]
            })
          }
          gke_cluster_config = {
            gke_cluster_target = local.cluster_path
            node_pool_target = [
              for pool in var.node_pool_target : { node_pool = basename(pool.node_pool), roles = pool.roles }
            ]
          }
        }
      }
    }
  }

  # A release that takes this output must not accept jobs before they can run.
  depends_on = [
    google_container_node_pool.this,
    google_service_account_iam_member.workload_identity,
    kubernetes_role_binding_v1.this,
    kubernetes_service_account_v1.jobs,
  ]
}

output "namespace" {
  description = "The namespace, which a Spark operator has to watch."
  value       = local.namespace
}

output "google_service_accounts" {
  description = "The emails that spark-driver and spark-executor act as. Grant them access to your data."
  value       = local.google_accounts
}

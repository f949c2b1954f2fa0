locals {
  # The Kubernetes accounts that Firesteel expects of such a target, each with the property that
  # names its Google account.
  account_properties = {
    "spark-driver"   = "dataproc:dataproc.gke.spark.driver.google-service-account"
    "spark-executor" = "dataproc:dataproc.gke.spark.executor.google-service-account"
  }

  google_accounts = {
    for account, property in local.account_properties :
    account => contains(keys(var.properties), property) ? var.properties[property] : one(google_service_account.jobs[*].email)
  }
}

# For the roles that `properties` gives no account. It may do nothing until you grant it access.
resource "google_service_account" "jobs" {
  count = length(setsubtract(values(local.account_properties), keys(var.properties))) > 0 ? 1 : 0

  project = local.cluster.project
  # An id has at most 30 characters, and targets of one name may share a project.
  account_id   = "spark-${substr(var.name, 0, 17)}-${substr(sha256("${local.cluster_path}/${var.name}"), 0, 6)}"
  display_name = "Spark jobs of the Firesteel target ${var.name}"
}

resource "kubernetes_service_account_v1" "jobs" {
  for_each = local.account_properties

  metadata {
    name        = each.key
    namespace   = local.namespace
    labels      = local.labels
    annotations = { "iam.gke.io/gcp-service-account" = local.google_accounts[each.key] }
  }
}

resource "google_service_account_iam_member" "workload_identity" {
  for_each = local.account_properties

  # The dash stands for the account's own project, which need not be the cluster's.
  service_account_id = "projects/-/serviceAccounts/${local.google_accounts[each.key]}"
  role               = "roles/iam.workloadIdentityUser"
  member             = "serviceAccount:${local.cluster.project}.svc.id.goog[${local.namespace}/${each.key}]"
}

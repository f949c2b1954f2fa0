# A GKE cluster with one target: steady nodes for drivers, spot nodes for executors, and a bucket
# for Spark's event logs.

terraform {
  required_version = ">= 1.9"

  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "~> 7.0"
    }
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = "~> 3.0"
    }
  }
}

provider "google" {
  project = var.project
}

data "google_client_config" "caller" {}

provider "kubernetes" {
  host                   = "https://${google_container_cluster.spark.endpoint}"
  token                  = data.google_client_config.caller.access_token
  cluster_ca_certificate = base64decode(one(google_container_cluster.spark.master_auth[*].cluster_ca_certificate))
}

resource "google_service_account" "nodes" {
  account_id   = "spark-nodes"
  display_name = "Nodes of the Spark cluster"
}

resource "google_project_iam_member" "nodes" {
  for_each = toset(["roles/container.defaultNodeServiceAccount", "roles/artifactregistry.reader"])

  project = var.project
  role    = each.key
  member  = "serviceAccount:${google_service_account.nodes.email}"
}

# Its own pool runs Firesteel and the Spark operator.
resource "google_container_cluster" "spark" {
  name               = "spark"
  location           = var.zone
  initial_node_count = 2

  node_config {
    machine_type    = "e2-standard-2"
    service_account = google_service_account.nodes.email
    oauth_scopes    = ["https://www.googleapis.com/auth/cloud-platform"]
  }

  workload_identity_config {
    workload_pool = "${var.project}.svc.id.goog"
  }
}

resource "google_storage_bucket" "event_logs" {
  name                        = "${var.project}-spark-events"
  location                    = regex("^(.+)-[a-z]$", var.zone)[0]
  uniform_bucket_level_access = true
}

# Spark refuses to log into a folder that does not exist.
resource "google_storage_bucket_object" "event_folder" {
  bucket  = google_storage_bucket.event_logs.name
  name    = "etl/"
  content = " "
}

module "etl" {
  source = "../.."

  name                 = "etl"
  gke_cluster_target   = google_container_cluster.spark.id
  kubernetes_namespace = "spark"
  node_service_account = google_service_account.nodes.email

  component_version = { SPARK = "4.0" }
  properties = {
    "spark:spark.kubernetes.container.image" = var.spark_image
    "spark:spark.eventLog.enabled"           = "true"
    "spark:spark.eventLog.dir"               = "gs://${google_storage_bucket.event_logs.name}/${google_storage_bucket_object.event_folder.name}"
  }

  node_pool_target = [
    {
      node_pool        = "drivers"
      roles            = ["DEFAULT", "SPARK_DRIVER"]
      node_pool_config = { autoscaling = { min_node_count = 1, max_node_count = 5 } }
    },
    {
      node_pool = "executors"
      roles     = ["SPARK_EXECUTOR"]
      node_pool_config = {
        config      = { machine_type = "n2-highmem-8", spot = true, local_ssd_count = 1 }
        autoscaling = { max_node_count = 20 }
      }
    },
  ]
}

resource "google_storage_bucket_iam_member" "event_logs" {
  bucket = google_storage_bucket.event_logs.name
  role   = "roles/storage.objectUser"
  member = "serviceAccount:${module.etl.google_service_accounts["spark-driver"]}"
}

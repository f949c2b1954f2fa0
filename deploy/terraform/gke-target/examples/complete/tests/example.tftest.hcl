mock_provider "google" {
  mock_resource "google_container_cluster" {
    defaults = { id = "projects/acme-data/locations/europe-west4-a/clusters/spark" }
  }
  mock_resource "google_service_account" {
    defaults = { email = "created@acme-data.iam.gserviceaccount.com" }
  }
}

mock_provider "kubernetes" {}

variables {
  project     = "acme-data"
  spark_image = "registry.example.com/spark:4.0.1"
}

run "the_example_gives_values_for_the_chart" {
  assert {
    condition     = keys(yamldecode(output.helm_values).config.targets) == ["etl"]
    error_message = "The values do not hold the target."
  }
}

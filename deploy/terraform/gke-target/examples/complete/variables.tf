variable "project" {
  description = "The id of a Google Cloud project with the Kubernetes Engine and IAM APIs on."
  type        = string
}

variable "zone" {
  description = "Where the cluster runs."
  type        = string
  default     = "europe-west4-a"
}

variable "spark_image" {
  description = "A Spark 4.0 image with the Cloud Storage connector."
  type        = string
}

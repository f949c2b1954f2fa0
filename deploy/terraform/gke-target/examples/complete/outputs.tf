output "helm_values" {
  description = "A values file that adds the target to the Helm chart."
  value       = yamlencode({ config = { targets = module.etl.targets } })
}

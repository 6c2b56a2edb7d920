output "cluster_name" {
  description = "Name of the cluster. A resource that uses it is applied after the gate."
  value       = preflight_gate.this.cluster_name
}

output "profile_arn" {
  description = "ARN of the Fargate profile."
  value       = preflight_fargate_profile.this.arn
}

output "repairs" {
  description = "What the last repair of CoreDNS wrote."
  value       = preflight_coredns.this.changes
}

# Repairs CoreDNS's RBAC and token on any cluster with a kubeconfig, and then
# waits for the rest of it. No AWS credentials are needed.

terraform {
  required_providers {
    preflight = { source = "terraform.local/local/preflight" }
  }
}

provider "preflight" {
  kubernetes = { config_path = var.kubeconfig }
}

resource "preflight_coredns" "this" {
  fail_after = var.fail_after
  timeout    = var.timeout
}

resource "preflight_gate" "ready" {
  namespaces    = var.namespaces
  retry_stalled = true
  fail_after    = var.fail_after
  timeout       = var.timeout

  triggers = { coredns = preflight_coredns.this.revision }
}

output "repairs" {
  description = "What had to be changed."
  value       = preflight_coredns.this.changes
}

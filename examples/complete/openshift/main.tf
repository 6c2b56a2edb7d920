# Waits for an OpenShift install, and wakes the operators' ReplicaSets as soon as
# their pods are admitted.

terraform {
  required_providers {
    preflight = { source = "terraform.local/local/preflight" }
  }
}

provider "preflight" {
  kubernetes = { config_path = var.kubeconfig }
}

resource "preflight_gate" "installed" {
  retry_stalled = true
  timeout       = "60m"
  fail_after    = "15m"
}

data "preflight_timeline" "install" {
  depends_on = [preflight_gate.installed]
}

output "stalls" {
  description = "Where the install lost time."
  value       = data.preflight_timeline.install.report
}

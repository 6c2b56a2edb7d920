# The postcondition stops the plan unless the cluster is healthy.
data "preflight_diagnosis" "this" {
  cluster_name = var.cluster_name

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = self.report
    }
  }
}

output "warnings" {
  value = [for f in data.preflight_diagnosis.this.findings : f.summary if f.severity == "warning"]
}

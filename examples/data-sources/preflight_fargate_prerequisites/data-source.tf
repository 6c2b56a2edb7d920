# Finds a public subnet, a missing NAT gateway, a wrong trust policy or a selector
# that misses CoreDNS at plan time, before there is a cluster.
data "preflight_fargate_prerequisites" "this" {
  subnet_ids             = var.subnet_ids
  pod_execution_role_arn = var.pod_execution_role_arn

  selector {
    namespace = "kube-*"
  }

  pod {
    namespace = "kube-system"
    labels    = { k8s-app = "kube-dns" }
  }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = self.report
    }
  }
}

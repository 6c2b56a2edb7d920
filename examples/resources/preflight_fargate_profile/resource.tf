# With a prefix and create_before_destroy, a change of selectors makes the new
# profile, moves the pods to it one at a time, and then deletes the old one.
resource "preflight_fargate_profile" "dns" {
  cluster_name                = var.cluster_name
  fargate_profile_name_prefix = "dns-"
  pod_execution_role_arn      = var.pod_execution_role_arn
  subnet_ids                  = var.subnet_ids

  selector {
    namespace = "kube-system"
    labels    = { k8s-app = "kube-dns" }
  }

  lifecycle {
    create_before_destroy = true
  }
}

# A fixed name, as in aws_eks_fargate_profile.
resource "preflight_fargate_profile" "apps" {
  cluster_name           = var.cluster_name
  fargate_profile_name   = "apps"
  pod_execution_role_arn = var.pod_execution_role_arn
  subnet_ids             = var.subnet_ids

  selector {
    namespace = "team-*"
  }

  tags = { team = "platform" }
}

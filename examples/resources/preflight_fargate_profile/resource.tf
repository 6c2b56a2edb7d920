# With a prefix and create_before_destroy, a change of selectors makes the new
# profile, moves the pods to it one at a time, and then deletes the old one.
resource "preflight_fargate_profile" "dns" {
  cluster_name                = aws_eks_cluster.this.id
  fargate_profile_name_prefix = "dns-"
  pod_execution_role_arn      = aws_iam_role.pods.arn
  subnet_ids                  = var.private_subnet_ids

  selector {
    namespace = "kube-system"
    labels    = { k8s-app = "kube-dns" }
  }

  lifecycle {
    create_before_destroy = true
  }
}

# To take over from the AWS provider, change the resource's type and add a moved
# block. The profile is not touched.
resource "preflight_fargate_profile" "apps" {
  cluster_name           = aws_eks_cluster.this.id
  fargate_profile_name   = "apps"
  pod_execution_role_arn = aws_iam_role.pods.arn
  subnet_ids             = var.private_subnet_ids

  selector {
    namespace = "team-*"
  }

  tags = { team = "platform" }
}

moved {
  from = aws_eks_fargate_profile.apps
  to   = preflight_fargate_profile.apps
}

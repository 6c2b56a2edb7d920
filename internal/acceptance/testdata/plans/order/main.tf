# A cluster whose parts come in the wrong order, or lack one, as "fault" says.

variable "subnet_ids" { type = list(string) }
variable "fault" { type = string }

module "cluster" {
  source         = "../cluster"
  subnet_ids     = var.subnet_ids
  default_addons = false
}

resource "aws_eks_node_group" "this" {
  count           = contains(["none", "no-cni", "cni-last"], var.fault) ? 1 : 0
  cluster_name    = module.cluster.name
  node_group_name = "this"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = var.subnet_ids
  depends_on      = [aws_eks_addon.cni_first]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_addon" "cni_first" {
  count        = contains(["none"], var.fault) ? 1 : 0
  cluster_name = module.cluster.name
  addon_name   = "vpc-cni"
}

resource "aws_eks_addon" "cni_last" {
  count        = contains(["cni-last"], var.fault) ? 1 : 0
  cluster_name = module.cluster.name
  addon_name   = "vpc-cni"
  depends_on   = [aws_eks_node_group.this]
}

resource "aws_eks_fargate_profile" "dns" {
  count                  = contains(["none-on-fargate"], var.fault) ? 1 : 0
  cluster_name           = module.cluster.name
  fargate_profile_name   = "dns"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = var.subnet_ids
  selector { namespace = "kube-system" }
}

resource "aws_eks_fargate_profile" "shop" {
  count                  = contains(["no-profile"], var.fault) ? 1 : 0
  cluster_name           = module.cluster.name
  fargate_profile_name   = "shop"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = var.subnet_ids
  selector { namespace = "shop" }
}

resource "aws_eks_addon" "dns_last" {
  count        = contains(["none", "none-on-fargate"], var.fault) ? 1 : 0
  cluster_name = module.cluster.name
  addon_name   = "coredns"
  depends_on   = [aws_eks_node_group.this, aws_eks_fargate_profile.dns]
}

resource "aws_eks_addon" "dns" {
  count        = contains(["no-nodes", "no-profile", "dns-first"], var.fault) ? 1 : 0
  cluster_name = module.cluster.name
  addon_name   = "coredns"
  timeouts {
    create = "10s"
  }
}

resource "aws_eks_fargate_profile" "late" {
  count                  = contains(["dns-first"], var.fault) ? 1 : 0
  cluster_name           = module.cluster.name
  fargate_profile_name   = "late"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = var.subnet_ids
  selector { namespace = "kube-system" }
}

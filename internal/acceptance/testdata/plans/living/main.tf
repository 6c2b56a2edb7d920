# A cluster that exists, and is then changed.

variable "subnet_ids" { type = list(string) }
variable "kubernetes_version" { default = "1.33" }
variable "namespaces" {
  type    = map(string)
  default = { shop = "shop", idle = "idle" }
}

module "cluster" {
  source             = "../cluster"
  subnet_ids         = var.subnet_ids
  kubernetes_version = var.kubernetes_version
}

resource "aws_eks_fargate_profile" "this" {
  for_each               = var.namespaces
  cluster_name           = module.cluster.name
  fargate_profile_name   = each.key
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = var.subnet_ids
  selector { namespace = each.value }
}

resource "aws_eks_addon" "proxy" {
  cluster_name = module.cluster.name
  addon_name   = "kube-proxy"
}

# The lab's one cluster, with the roles that its parts need.

variable "subnet_ids" { type = list(string) }
variable "kubernetes_version" { default = "1.34" }
variable "default_addons" { default = true }
variable "authentication_mode" { default = "API" }

module "role" {
  source  = "../role"
  service = "eks"
}

module "nodes" {
  source   = "../role"
  service  = "ec2"
  policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"]
}

module "pods" {
  source   = "../role"
  service  = "eks-fargate-pods"
  policies = ["AmazonEKSFargatePodExecutionRolePolicy"]
}

resource "aws_eks_cluster" "this" {
  name                          = "lab"
  version                       = var.kubernetes_version
  role_arn                      = module.role.arn
  bootstrap_self_managed_addons = var.default_addons

  access_config {
    authentication_mode                         = var.authentication_mode
    bootstrap_cluster_creator_admin_permissions = true
  }

  vpc_config {
    subnet_ids              = var.subnet_ids
    endpoint_private_access = true
  }

  # The lab does not give these back.
  lifecycle {
    ignore_changes = [access_config, bootstrap_self_managed_addons]
  }
}

output "name" { value = aws_eks_cluster.this.id }
output "node_role" { value = module.nodes.arn }
output "pod_role" { value = module.pods.arn }

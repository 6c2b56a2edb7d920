# Faults that lie in the account: quotas, the default key, and what an earlier cluster left.

variable "subnet_ids" { type = list(string) }
variable "role_arn" { type = string }
variable "leftover" { type = string }

# This tells which account the plan is for.
data "aws_caller_identity" "this" {}

module "cluster" {
  source              = "../cluster"
  subnet_ids          = var.subnet_ids
  authentication_mode = "CONFIG_MAP"
}

resource "aws_eks_node_group" "large" {
  cluster_name    = module.cluster.name
  node_group_name = "large"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = var.subnet_ids
  instance_types  = ["m5.4xlarge"]
  scaling_config {
    min_size     = 3
    desired_size = 3
    max_size     = 3
  }
}

resource "aws_eks_node_group" "spot" {
  cluster_name    = module.cluster.name
  node_group_name = "spot"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = var.subnet_ids
  capacity_type   = "SPOT"
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_access_entry" "this" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/developers"
}

resource "aws_vpc" "this" {
  cidr_block = "10.2.0.0/16"
}

resource "aws_eip" "this" {
  domain = "vpc"
}

resource "aws_cloudwatch_log_group" "this" {
  name = "/aws/eks/${var.leftover}/cluster"
}

resource "aws_eks_cluster" "again" {
  name     = var.leftover
  role_arn = var.role_arn
  vpc_config {
    subnet_ids = var.subnet_ids
  }
  depends_on = [aws_cloudwatch_log_group.this]
}

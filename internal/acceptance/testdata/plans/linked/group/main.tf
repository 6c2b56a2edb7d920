variable "name" { type = string }
variable "cluster_name" { type = string }
variable "role_arn" { type = string }
variable "subnet_ids" { type = list(string) }
variable "instance_types" { type = list(string) }

resource "aws_launch_template" "this" {
  name_prefix = var.name
}

resource "aws_eks_node_group" "this" {
  cluster_name    = var.cluster_name
  node_group_name = var.name
  node_role_arn   = var.role_arn
  subnet_ids      = var.subnet_ids
  instance_types  = var.instance_types

  dynamic "launch_template" {
    for_each = [aws_launch_template.this]
    content {
      id      = launch_template.value.id
      version = launch_template.value.default_version
    }
  }

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

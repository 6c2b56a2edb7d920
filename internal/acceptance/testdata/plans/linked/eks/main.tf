variable "subnet_ids" { type = list(string) }
variable "control_plane_subnet_ids" { default = [] }
variable "addons" { type = map(object({ before_compute = optional(bool, false), values = optional(string) })) }
variable "groups" {
  type = map(object({ instance_types = list(string), labels = map(string), subnet_ids = optional(list(string)) }))
}

locals {
  create = true
}

module "cluster" {
  source         = "../../cluster"
  subnet_ids     = coalescelist(var.control_plane_subnet_ids, var.subnet_ids)
  default_addons = false
}

resource "terraform_data" "delay" {
  input = module.cluster.name
}

module "group" {
  source         = "../group"
  for_each       = local.create ? var.groups : {}
  name           = each.key
  cluster_name   = terraform_data.delay.output
  role_arn       = module.cluster.node_role
  subnet_ids     = coalesce(each.value.subnet_ids, var.subnet_ids)
  instance_types = each.value.instance_types
}

data "aws_eks_addon_version" "this" {
  for_each           = var.addons
  addon_name         = each.key
  kubernetes_version = "1.34"
  most_recent        = true
  depends_on         = [terraform_data.delay]
}

resource "aws_eks_addon" "before_compute" {
  for_each             = { for name, addon in var.addons : name => addon if local.create && addon.before_compute }
  cluster_name         = module.cluster.name
  addon_name           = each.key
  addon_version        = data.aws_eks_addon_version.this[each.key].version
  configuration_values = each.value.values
}

resource "aws_eks_addon" "this" {
  for_each     = { for name, addon in var.addons : name => addon if local.create && !addon.before_compute }
  cluster_name = module.cluster.name
  addon_name   = each.key
  depends_on   = [module.group]
}

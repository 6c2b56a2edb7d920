# A cluster through modules in the style of terraform-aws-modules/eks: for_each over objects, coalesce, dynamic blocks.

variable "zones" {
  type    = list(string)
  default = ["us-east-1a", "us-east-1b"]
}
variable "nat" { default = true }
variable "dns_hostnames" { default = true }
variable "before_compute" { default = true }
variable "values" { default = null }
variable "instance_type" {
  default   = "m5.large"
  sensitive = true
}

locals {
  team = "shop"
}

module "network" {
  source        = "../network"
  zones         = var.zones
  nat           = var.nat
  dns_hostnames = var.dns_hostnames
}

module "eks" {
  source     = "./eks"
  subnet_ids = module.network.private_subnets
  groups     = { web = { instance_types = [var.instance_type], labels = { team = local.team } } }
  addons     = { vpc-cni = { before_compute = var.before_compute, values = var.values }, coredns = {} }
}

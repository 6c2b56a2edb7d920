# Clusters that EKS refuses at once, in a VPC that exists, and one that it accepts.

variable "subnet_ids" { type = list(string) }
variable "vpc_id" { type = string }

module "role" {
  source   = "../role"
  service  = "eks"
  policies = []
}

module "of_nodes" {
  source   = "../role"
  service  = "ec2"
  policies = []
}

resource "aws_subnet" "old_zone" {
  vpc_id            = var.vpc_id
  cidr_block        = "10.0.50.0/24"
  availability_zone = "us-east-1e"
}

resource "aws_vpc" "other" {
  cidr_block = "10.1.0.0/16"
}

resource "aws_security_group" "other" {
  vpc_id = aws_vpc.other.id
}

resource "aws_security_group" "own" {
  vpc_id = var.vpc_id
}

resource "aws_eks_cluster" "lab" {
  name     = "lab"
  role_arn = module.role.arn
  version  = "1.34"
  kubernetes_network_config {
    service_ipv4_cidr = "172.20.0.0/16"
  }
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids         = var.subnet_ids
    security_group_ids = [aws_security_group.own.id]
  }
}

resource "aws_eks_cluster" "version" {
  name     = "version"
  role_arn = module.role.arn
  version  = "1.28"
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_cluster" "patch" {
  name     = "patch"
  role_arn = module.role.arn
  version  = "1.34.1"
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_cluster" "one_zone" {
  name     = "one_zone"
  role_arn = module.role.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = [var.subnet_ids[0]]
  }
}

resource "aws_eks_cluster" "old_zone" {
  name     = "old_zone"
  role_arn = module.role.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = [aws_subnet.old_zone.id, var.subnet_ids[0]]
  }
}

resource "aws_eks_cluster" "endpoints" {
  name     = "endpoints"
  role_arn = module.role.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids             = var.subnet_ids
    endpoint_public_access = false
  }
}

resource "aws_eks_cluster" "services" {
  name     = "services"
  role_arn = module.role.arn
  kubernetes_network_config {
    service_ipv4_cidr = "10.0.0.0/20"
  }
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_cluster" "group" {
  name     = "group"
  role_arn = module.role.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids         = var.subnet_ids
    security_group_ids = [aws_security_group.other.id]
  }
}

resource "aws_eks_cluster" "pools" {
  name                          = "pools"
  role_arn                      = module.role.arn
  bootstrap_self_managed_addons = false
  compute_config {
    enabled    = true
    node_pools = ["system"]
  }
  storage_config {
    block_storage {
      enabled = true
    }
  }
  kubernetes_network_config {
    elastic_load_balancing {
      enabled = true
    }
  }
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_cluster" "auto_mode" {
  name                          = "auto_mode"
  role_arn                      = module.role.arn
  bootstrap_self_managed_addons = false
  compute_config {
    enabled = true
  }
  storage_config {
    block_storage {
      enabled = true
    }
  }
  kubernetes_network_config {
    elastic_load_balancing {
      enabled = true
    }
  }
  access_config {
    authentication_mode = "CONFIG_MAP"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_cluster" "remote" {
  name     = "remote"
  role_arn = module.role.arn
  remote_network_config {
    remote_node_networks {
      cidrs = ["192.168.0.0/16"]
    }
    remote_pod_networks {
      cidrs = ["192.168.1.0/24"]
    }
  }
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_cluster" "account" {
  name     = "account"
  role_arn = "arn:aws:iam::444455556666:role/cluster"
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_cluster" "role" {
  name     = "role"
  role_arn = module.of_nodes.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

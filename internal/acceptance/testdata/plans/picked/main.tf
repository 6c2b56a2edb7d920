# Three subnets, the last in a zone that has neither EKS nor m5, and each way of leaving it out or in.

module "network" {
  source = "../network"
  zones  = ["us-east-1a", "us-east-1b", "us-east-1e"]
}

module "cluster" {
  source     = "../cluster"
  subnet_ids = slice(module.network.private_subnets, 0, 2)
}

module "all" {
  source         = "../linked/group"
  name           = "all"
  cluster_name   = module.cluster.name
  role_arn       = module.cluster.node_role
  subnet_ids     = module.network.private_subnets
  instance_types = ["m5.large"]
}

module "head" {
  source         = "../linked/group"
  name           = "head"
  cluster_name   = module.cluster.name
  role_arn       = module.cluster.node_role
  subnet_ids     = slice(module.network.private_subnets, 0, 2)
  instance_types = ["m5.large"]
}

module "tail" {
  source         = "../linked/group"
  name           = "tail"
  cluster_name   = module.cluster.name
  role_arn       = module.cluster.node_role
  subnet_ids     = slice(module.network.private_subnets, 1, 3)
  instance_types = ["m5.large"]
}

module "filtered" {
  source         = "../linked/group"
  name           = "filtered"
  cluster_name   = module.cluster.name
  role_arn       = module.cluster.node_role
  subnet_ids     = [for i, id in module.network.private_subnets : id if i < 2]
  instance_types = ["m5.large"]
}

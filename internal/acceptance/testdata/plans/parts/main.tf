# A sound cluster in a new VPC, with parts that EKS refuses or that never come up, each beside its near miss.

data "aws_caller_identity" "this" {}

module "network" {
  source = "../network"
}

module "cluster" {
  source     = "../cluster"
  subnet_ids = module.network.private_subnets
}

resource "aws_launch_template" "plain" {
  name_prefix = "plain"
}

resource "aws_launch_template" "typed" {
  name_prefix   = "typed"
  instance_type = "m5.large"
}

resource "aws_launch_template" "pinned" {
  name_prefix = "pinned"
  network_interfaces {
    subnet_id = module.network.private_subnets[0]
  }
}

resource "aws_kms_key" "closed" {
  description = "The default policy"
}

resource "aws_kms_key" "open" {
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "kms:*"
      Resource  = "*"
      Principal = { AWS = "arn:aws:iam::111122223333:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling" }
    }]
  })
}

resource "aws_launch_template" "closed_key" {
  name_prefix = "closed"
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      encrypted  = true
      kms_key_id = aws_kms_key.closed.arn
    }
  }
}

resource "aws_launch_template" "open_key" {
  name_prefix = "open"
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      encrypted  = true
      kms_key_id = aws_kms_key.open.arn
    }
  }
}

resource "aws_subnet" "isolated" {
  vpc_id            = module.network.vpc_id
  cidr_block        = "10.0.10.0/24"
  availability_zone = "us-east-1a"
}

resource "aws_subnet" "tiny" {
  vpc_id            = module.network.vpc_id
  cidr_block        = "10.0.11.0/28"
  availability_zone = "us-east-1a"
}

resource "aws_route_table_association" "tiny" {
  subnet_id      = aws_subnet.tiny.id
  route_table_id = module.network.private_route_table
}

resource "aws_subnet" "old_zone" {
  vpc_id            = module.network.vpc_id
  cidr_block        = "10.0.12.0/24"
  availability_zone = "us-east-1e"
}

resource "aws_route_table_association" "old_zone" {
  subnet_id      = aws_subnet.old_zone.id
  route_table_id = module.network.private_route_table
}

resource "aws_subnet" "filtered" {
  vpc_id            = module.network.vpc_id
  cidr_block        = "10.0.13.0/24"
  availability_zone = "us-east-1a"
}

resource "aws_route_table_association" "filtered" {
  subnet_id      = aws_subnet.filtered.id
  route_table_id = module.network.private_route_table
}

resource "aws_network_acl" "closed" {
  vpc_id     = module.network.vpc_id
  subnet_ids = [aws_subnet.filtered.id]
}

resource "aws_vpc" "other" {
  cidr_block = "10.1.0.0/16"
}

resource "aws_subnet" "other" {
  vpc_id     = aws_vpc.other.id
  cidr_block = "10.1.0.0/24"
}

module "no_cni" {
  source   = "../role"
  service  = "ec2"
  policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly"]
}

module "no_pull" {
  source   = "../role"
  service  = "ec2"
  policies = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy"]
}

module "of_lambda" {
  source   = "../role"
  service  = "lambda"
  policies = []
}

resource "aws_eks_node_group" "sound" {
  cluster_name    = module.cluster.name
  node_group_name = "sound"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  labels          = { "example.com/tier" = "web" }
  launch_template {
    id      = aws_launch_template.plain.id
    version = aws_launch_template.plain.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "arm" {
  cluster_name    = module.cluster.name
  node_group_name = "arm"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  ami_type        = "AL2023_ARM_64_STANDARD"
  instance_types  = ["m6g.large"]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "arm_on_x86" {
  cluster_name    = module.cluster.name
  node_group_name = "arm_on_x86"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  instance_types  = ["m6g.large"]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "al2" {
  cluster_name    = module.cluster.name
  node_group_name = "al2"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  ami_type        = "AL2_x86_64"
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "old_al2" {
  cluster_name    = module.cluster.name
  node_group_name = "old_al2"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  ami_type        = "AL2_x86_64"
  version         = "1.32"
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "too_old" {
  cluster_name    = module.cluster.name
  node_group_name = "too_old"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  version         = "1.30"
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "no_such_type" {
  cluster_name    = module.cluster.name
  node_group_name = "no_such_type"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  instance_types  = ["m5.lage"]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "not_in_zone" {
  cluster_name    = module.cluster.name
  node_group_name = "not_in_zone"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = [aws_route_table_association.old_zone.subnet_id]
  instance_types  = ["m5.large"]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "one_in_zone" {
  cluster_name    = module.cluster.name
  node_group_name = "one_in_zone"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = [aws_route_table_association.old_zone.subnet_id]
  instance_types  = ["m5.large", "t2.medium"]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "sizes" {
  cluster_name    = module.cluster.name
  node_group_name = "sizes"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 2
    desired_size = 1
    max_size     = 3
  }
}

resource "aws_eks_node_group" "label" {
  cluster_name    = module.cluster.name
  node_group_name = "label"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  labels          = { "kubernetes.io/role" = "web" }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "taint" {
  cluster_name    = module.cluster.name
  node_group_name = "taint"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  taint {
    key    = "bad key"
    effect = "NO_SCHEDULE"
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "disk" {
  cluster_name    = module.cluster.name
  node_group_name = "disk"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  disk_size       = 50
  launch_template {
    id      = aws_launch_template.plain.id
    version = aws_launch_template.plain.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "type_twice" {
  cluster_name    = module.cluster.name
  node_group_name = "type_twice"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  instance_types  = ["m5.large"]
  launch_template {
    id      = aws_launch_template.typed.id
    version = aws_launch_template.typed.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "type_once" {
  cluster_name    = module.cluster.name
  node_group_name = "type_once"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  launch_template {
    id      = aws_launch_template.typed.id
    version = aws_launch_template.typed.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "pinned" {
  cluster_name    = module.cluster.name
  node_group_name = "pinned"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  launch_template {
    id      = aws_launch_template.pinned.id
    version = aws_launch_template.pinned.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "custom" {
  cluster_name    = module.cluster.name
  node_group_name = "custom"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  ami_type        = "CUSTOM"
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "closed_key" {
  cluster_name    = module.cluster.name
  node_group_name = "closed_key"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  launch_template {
    id      = aws_launch_template.closed_key.id
    version = aws_launch_template.closed_key.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "open_key" {
  cluster_name    = module.cluster.name
  node_group_name = "open_key"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  launch_template {
    id      = aws_launch_template.open_key.id
    version = aws_launch_template.open_key.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "public" {
  cluster_name    = module.cluster.name
  node_group_name = "public"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = [module.network.public_subnet]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "isolated" {
  cluster_name    = module.cluster.name
  node_group_name = "isolated"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = [aws_subnet.isolated.id]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "full" {
  cluster_name    = module.cluster.name
  node_group_name = "full"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = [aws_route_table_association.tiny.subnet_id]
  scaling_config {
    min_size     = 12
    desired_size = 12
    max_size     = 12
  }
}

resource "aws_eks_node_group" "filtered" {
  cluster_name    = module.cluster.name
  node_group_name = "filtered"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = [aws_route_table_association.filtered.subnet_id]
  depends_on      = [aws_network_acl.closed]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "other_vpc" {
  cluster_name    = module.cluster.name
  node_group_name = "other_vpc"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = [aws_subnet.other.id]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "no_cni_policy" {
  cluster_name    = module.cluster.name
  node_group_name = "no_cni_policy"
  node_role_arn   = module.no_cni.arn
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "no_pull_policy" {
  cluster_name    = module.cluster.name
  node_group_name = "no_pull_policy"
  node_role_arn   = module.no_pull.arn
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "wrong_role" {
  cluster_name    = module.cluster.name
  node_group_name = "wrong_role"
  node_role_arn   = module.of_lambda.arn
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_addon" "sound" {
  cluster_name  = module.cluster.name
  addon_name    = "kube-proxy"
  addon_version = "v1.8.4-eksbuild.1"
}

resource "aws_eks_addon" "version" {
  cluster_name  = module.cluster.name
  addon_name    = "metrics-server"
  addon_version = "v0.1.0-eksbuild.1"
}

resource "aws_eks_addon" "name" {
  cluster_name = module.cluster.name
  addon_name   = "ebs-csi"
}

resource "aws_eks_addon" "key" {
  cluster_name         = module.cluster.name
  addon_name           = "coredns"
  configuration_values = jsonencode({ replicaCont = 3 })
}

resource "aws_eks_addon" "type" {
  cluster_name         = module.cluster.name
  addon_name           = "vpc-cni"
  configuration_values = yamlencode({ env = { ENABLE_PREFIX_DELEGATION = true } })
}

resource "aws_eks_addon" "syntax" {
  cluster_name         = module.cluster.name
  addon_name           = "aws-efs-csi-driver"
  configuration_values = "{\"a\": 1"
}

resource "aws_eks_addon" "account" {
  cluster_name             = module.cluster.name
  addon_name               = "aws-ebs-csi-driver"
  service_account_role_arn = "arn:aws:iam::444455556666:role/ebs"
}

resource "aws_eks_access_entry" "sound" {
  cluster_name      = module.cluster.name
  principal_arn     = "arn:aws:iam::111122223333:role/developers"
  kubernetes_groups = ["system"]
}

resource "aws_eks_access_entry" "nodes" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/self-managed"
  type          = "EC2_LINUX"
}

resource "aws_eks_access_entry" "creator" {
  cluster_name  = module.cluster.name
  principal_arn = data.aws_caller_identity.this.arn
}

resource "aws_eks_access_entry" "masters" {
  cluster_name      = module.cluster.name
  principal_arn     = "arn:aws:iam::111122223333:role/admins"
  kubernetes_groups = ["system:masters"]
}

resource "aws_eks_access_entry" "linked" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS"
}

resource "aws_eks_access_entry" "user" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:user/ci"
  type          = "EC2_LINUX"
}

resource "aws_eks_access_entry" "twice" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/developers"
  depends_on    = [aws_eks_access_entry.sound]
}

resource "aws_eks_access_entry" "managed" {
  cluster_name  = module.cluster.name
  principal_arn = module.cluster.node_role
  type          = "EC2_LINUX"
  depends_on    = [aws_eks_node_group.sound]
}

resource "aws_eks_access_policy_association" "sound" {
  cluster_name  = module.cluster.name
  principal_arn = aws_eks_access_entry.sound.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
  access_scope {
    type = "cluster"
  }
}

resource "aws_eks_access_policy_association" "iam" {
  cluster_name  = module.cluster.name
  principal_arn = aws_eks_access_entry.sound.principal_arn
  policy_arn    = "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy"
  access_scope {
    type = "cluster"
  }
}

resource "aws_eks_access_policy_association" "nodes" {
  cluster_name  = module.cluster.name
  principal_arn = aws_eks_access_entry.nodes.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
  access_scope {
    type = "cluster"
  }
}

resource "aws_eks_access_policy_association" "scope" {
  cluster_name  = module.cluster.name
  principal_arn = aws_eks_access_entry.sound.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy"
  access_scope {
    type = "namespace"
  }
}

resource "aws_eks_fargate_profile" "sound" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "sound"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = module.network.private_subnets
  selector { namespace = "shop" }
}

resource "aws_eks_fargate_profile" "public" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "public"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = [module.network.public_subnet]
  selector { namespace = "shop" }
}

resource "aws_eks_fargate_profile" "namespace" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "namespace"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = module.network.private_subnets
  selector { namespace = "my_shop" }
}

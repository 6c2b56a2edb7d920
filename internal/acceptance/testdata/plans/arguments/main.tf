# Arguments that EKS refuses and the lab does not judge, so this is only planned.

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

resource "aws_launch_template" "image" {
  name_prefix = "image"
  image_id    = "ami-0123456789abcdef0"
}

resource "aws_launch_template" "profile" {
  name_prefix = "profile"
  iam_instance_profile {
    name = "nodes"
  }
}

module "for_pods" {
  source   = "../role"
  service  = "pods.eks"
  policies = []
}

resource "aws_eks_node_group" "name" {
  cluster_name    = module.cluster.name
  node_group_name = "my.group"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "first" {
  cluster_name    = module.cluster.name
  node_group_name = "same"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "second" {
  cluster_name    = module.cluster.name
  node_group_name = "same"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "label" {
  cluster_name    = module.cluster.name
  node_group_name = "label"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  labels          = { "bad key!" = "a" }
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
    min_size     = 1
    desired_size = 3
    max_size     = 2
  }
}

resource "aws_eks_node_group" "remote" {
  cluster_name    = module.cluster.name
  node_group_name = "remote"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  remote_access {
    ec2_ssh_key = "key"
  }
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

resource "aws_eks_node_group" "unnamed" {
  cluster_name    = module.cluster.name
  node_group_name = "unnamed"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  launch_template {
    version = "1"
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "image" {
  cluster_name    = module.cluster.name
  node_group_name = "image"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  launch_template {
    id      = aws_launch_template.image.id
    version = aws_launch_template.image.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "image_and_type" {
  cluster_name    = module.cluster.name
  node_group_name = "image_and_type"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  ami_type        = "AL2023_x86_64_STANDARD"
  launch_template {
    id      = aws_launch_template.image.id
    version = aws_launch_template.image.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "image_and_version" {
  cluster_name    = module.cluster.name
  node_group_name = "image_and_version"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  version         = "1.34"
  launch_template {
    id      = aws_launch_template.image.id
    version = aws_launch_template.image.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "profile" {
  cluster_name    = module.cluster.name
  node_group_name = "profile"
  node_role_arn   = module.cluster.node_role
  subnet_ids      = module.network.private_subnets
  launch_template {
    id      = aws_launch_template.profile.id
    version = aws_launch_template.profile.latest_version
  }
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_node_group" "other_account" {
  cluster_name    = module.cluster.name
  node_group_name = "other_account"
  node_role_arn   = "arn:aws:iam::444455556666:role/nodes"
  subnet_ids      = module.network.private_subnets
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_eks_addon" "first" {
  cluster_name = module.cluster.name
  addon_name   = "kube-proxy"
}

resource "aws_eks_addon" "second" {
  cluster_name = module.cluster.name
  addon_name   = "kube-proxy"
}

resource "aws_eks_access_entry" "sound" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/a"
}

resource "aws_eks_access_entry" "user_name" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/b"
  user_name     = "eks:me"
}

resource "aws_eks_access_entry" "node_name" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/c"
  type          = "EC2_LINUX"
  user_name     = "me"
}

resource "aws_eks_access_entry" "node_groups" {
  cluster_name      = module.cluster.name
  principal_arn     = "arn:aws:iam::111122223333:role/d"
  type              = "EC2_LINUX"
  kubernetes_groups = ["g"]
}

resource "aws_eks_access_entry" "foreign_nodes" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::444455556666:role/e"
  type          = "EC2_LINUX"
}

resource "aws_eks_access_entry" "foreign_people" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::444455556666:role/f"
}

resource "aws_eks_access_entry" "session" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:sts::111122223333:assumed-role/g/me"
}

resource "aws_eks_access_entry" "auto" {
  cluster_name  = module.cluster.name
  principal_arn = "arn:aws:iam::111122223333:role/h"
  type          = "EC2"
}

resource "aws_eks_access_policy_association" "auto" {
  cluster_name  = module.cluster.name
  principal_arn = aws_eks_access_entry.auto.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
  access_scope {
    type = "cluster"
  }
}

resource "aws_eks_access_policy_association" "partition" {
  cluster_name  = module.cluster.name
  principal_arn = aws_eks_access_entry.sound.principal_arn
  policy_arn    = "arn:aws-cn:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
  access_scope {
    type = "cluster"
  }
}

resource "aws_eks_access_policy_association" "scope" {
  cluster_name  = module.cluster.name
  principal_arn = aws_eks_access_entry.sound.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"
  access_scope {
    type       = "cluster"
    namespaces = ["a"]
  }
}

resource "aws_eks_fargate_profile" "name" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "my.profile"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = module.network.private_subnets
  selector { namespace = "shop" }
}

resource "aws_eks_fargate_profile" "label" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "label"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = module.network.private_subnets
  selector {
    namespace = "team-*"
    labels    = { "bad key!" = "a" }
  }
}

resource "aws_eks_fargate_profile" "wildcards" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "wildcards"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = module.network.private_subnets
  selector {
    namespace = "team-?"
    labels    = { "example.com/*" = "*" }
  }
}

resource "aws_eks_fargate_profile" "six" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "six"
  pod_execution_role_arn = module.cluster.pod_role
  subnet_ids             = module.network.private_subnets
  dynamic "selector" {
    for_each = range(6)
    content {
      namespace = "n${selector.value}"
    }
  }
}

resource "aws_eks_fargate_profile" "role" {
  cluster_name           = module.cluster.name
  fargate_profile_name   = "role"
  pod_execution_role_arn = module.cluster.node_role
  subnet_ids             = module.network.private_subnets
  selector { namespace = "shop" }
}

resource "aws_eks_pod_identity_association" "first" {
  cluster_name    = module.cluster.name
  namespace       = "shop"
  service_account = "web"
  role_arn        = module.for_pods.arn
}

resource "aws_eks_pod_identity_association" "second" {
  cluster_name    = module.cluster.name
  namespace       = "shop"
  service_account = "web"
  role_arn        = module.for_pods.arn
}

resource "aws_eks_pod_identity_association" "namespace" {
  cluster_name    = module.cluster.name
  namespace       = "team-*"
  service_account = "namespace"
  role_arn        = module.for_pods.arn
}

resource "aws_eks_pod_identity_association" "account" {
  cluster_name    = module.cluster.name
  namespace       = "shop"
  service_account = "my_app"
  role_arn        = module.for_pods.arn
}

resource "aws_eks_pod_identity_association" "foreign" {
  cluster_name    = module.cluster.name
  namespace       = "shop"
  service_account = "foreign"
  role_arn        = "arn:aws:iam::444455556666:role/app"
}

resource "aws_eks_pod_identity_association" "trust" {
  cluster_name    = module.cluster.name
  namespace       = "shop"
  service_account = "trust"
  role_arn        = module.cluster.node_role
}

resource "aws_eks_identity_provider_config" "sound" {
  cluster_name = module.cluster.name
  oidc {
    client_id                     = "a"
    identity_provider_config_name = "sound"
    issuer_url                    = "https://issuer.example.com"
    groups_prefix                 = "oidc:"
  }
}

resource "aws_eks_identity_provider_config" "users" {
  cluster_name = module.cluster.name
  oidc {
    client_id                     = "a"
    identity_provider_config_name = "users"
    issuer_url                    = "https://issuer.example.com"
    username_prefix               = "system:"
  }
}

resource "aws_eks_identity_provider_config" "groups" {
  cluster_name = module.cluster.name
  oidc {
    client_id                     = "a"
    identity_provider_config_name = "groups"
    issuer_url                    = "https://issuer.example.com"
    groups_prefix                 = "system:"
  }
}

resource "aws_eks_addon" "version" {
  cluster_name  = module.cluster.name
  addon_name    = "metrics-server"
  addon_version = "v0.7.2"
}

module "cluster_role" {
  source  = "../role"
  service = "eks"
}

resource "aws_eks_cluster" "key" {
  name     = "key"
  role_arn = module.cluster_role.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = module.network.private_subnets
  }
  encryption_config {
    resources = ["secrets"]
    provider {
      key_arn = "arn:aws:kms:eu-west-1:111122223333:key/a"
    }
  }
}

resource "aws_eks_cluster" "ipv6" {
  name     = "ipv6"
  role_arn = module.cluster_role.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = module.network.private_subnets
  }
  kubernetes_network_config {
    ip_family         = "ipv6"
    service_ipv4_cidr = "172.20.0.0/16"
  }
}

resource "aws_eks_cluster" "remote" {
  name     = "remote"
  role_arn = module.cluster_role.arn
  access_config {
    authentication_mode = "API"
  }
  vpc_config {
    subnet_ids = module.network.private_subnets
  }
  kubernetes_network_config {
    service_ipv4_cidr = "172.20.0.0/16"
  }
  remote_network_config {
    remote_node_networks {
      cidrs = ["172.20.0.0/20"]
    }
  }
}

resource "aws_eks_cluster" "remote_mode" {
  name     = "remote_mode"
  role_arn = module.cluster_role.arn
  access_config {
    authentication_mode = "CONFIG_MAP"
  }
  vpc_config {
    subnet_ids = module.network.private_subnets
  }
  remote_network_config {
    remote_node_networks {
      cidrs = ["172.20.0.0/20"]
    }
  }
}

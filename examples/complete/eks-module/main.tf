# A Fargate-only cluster from terraform-aws-modules/eks, with CoreDNS as a managed add-on.

terraform {
  required_providers {
    aws        = { source = "hashicorp/aws", version = "~> 6.28" }
    helm       = { source = "hashicorp/helm", version = "~> 3.0" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 3.0" }
    preflight  = { source = "terraform.local/local/preflight" }
  }
}

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.19"

  name                                     = var.cluster_name
  vpc_id                                   = var.vpc_id
  subnet_ids                               = var.subnet_ids
  endpoint_public_access                   = true
  enable_cluster_creator_admin_permissions = true

  addons = {
    coredns = { configuration_values = jsonencode({ computeType = "Fargate" }) }
  }
}

# No depends_on = [module.eks] here: aws_eks_addon waits until CoreDNS runs, and
# CoreDNS does not run until this module has done its work.
module "fargate" {
  source = "../../../modules/fargate"

  cluster_name     = module.eks.cluster_name
  cluster_endpoint = module.eks.cluster_endpoint
  subnet_ids       = var.subnet_ids
  namespaces       = ["shop", "team-*"]
  triggers         = { version = module.eks.cluster_version }
}

# Destroyed first, while the cluster, its pods and the access entries still work. It deletes
# what would outlive the cluster only with PREFLIGHT_ALLOW_TEARDOWN set to the cluster's name.
# Add the VPC's module, and the release of each controller that makes things in AWS.
resource "preflight_teardown" "this" {
  cluster_name     = module.eks.cluster_name
  cluster_endpoint = module.eks.cluster_endpoint

  depends_on = [module.eks, module.fargate, kubernetes_namespace_v1.shop]
}

# Finds a version, an instance type, an add-on value or a quota that EKS would refuse,
# at plan time. `preflight plan` finds the same without these blocks.
data "preflight_eks_prerequisites" "this" {
  cluster_name = var.cluster_name
  version      = "1.34"
  subnet_ids   = var.subnet_ids

  node_group {
    name           = "general"
    ami_type       = "AL2023_ARM_64_STANDARD"
    instance_types = ["m7g.large", "m6g.large"]
    desired_size   = 3
  }

  addon {
    name                 = "vpc-cni"
    configuration_values = jsonencode({ env = { ENABLE_PREFIX_DELEGATION = "true" } })
  }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = self.report
    }
  }
}

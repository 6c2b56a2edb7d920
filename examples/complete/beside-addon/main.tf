# An add-on that hangs says only that it timed out. A gate beside it says why.

terraform {
  required_providers {
    aws       = { source = "hashicorp/aws", version = "~> 6.28" }
    preflight = { source = "terraform.local/local/preflight" }
  }
}

resource "aws_eks_addon" "coredns" {
  cluster_name = var.cluster_name
  addon_name   = "coredns"

  timeouts {
    create = "10m"
  }
}

# It refers to the cluster and not to the add-on, so both start together.
resource "preflight_gate" "dns" {
  cluster_name = var.cluster_name
  checks       = ["dns"]
  timeout      = "10m"
}

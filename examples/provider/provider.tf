terraform {
  required_providers {
    preflight = { source = "terraform.local/local/preflight" }
  }
}

# EKS. The block holds only credentials, and each resource names its cluster.
provider "preflight" {
  region = "eu-west-1"

  assume_role {
    role_arn = "arn:aws:iam::111122223333:role/platform"
  }
}

# Any other distribution. This makes no AWS call.
provider "preflight" {
  alias = "on_premises"

  kubernetes = {
    config_path    = "~/.kube/config"
    config_context = "staging"
  }
}

# EKS with a private endpoint, through a tunnel.
provider "preflight" {
  alias = "private"

  region     = "eu-west-1"
  kubernetes = { proxy_url = "socks5://localhost:1080" }
}

terraform {
  required_providers {
    preflight = { source = "terraform.local/local/preflight" }
  }
}

variable "cluster_name" {
  type = string
}

data "preflight_diagnosis" "this" {
  cluster_name = var.cluster_name
  strict       = true
  resolve      = ["kubernetes.default"]
}

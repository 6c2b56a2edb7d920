terraform {
  required_version = ">= 1.3"

  required_providers {
    preflight = { source = "terraform.local/local/preflight" }
  }
}

# Two charts in layers. Helm installs each and does not wait, and a gate waits in its place.

terraform {
  required_providers {
    helm      = { source = "hashicorp/helm", version = "~> 3.0" }
    preflight = { source = "terraform.local/local/preflight" }
  }
}

provider "helm" {
  kubernetes = { config_path = var.kubeconfig }
}

provider "preflight" {
  kubernetes = { config_path = var.kubeconfig }
}

resource "helm_release" "backend" {
  name             = "backend"
  namespace        = "web"
  create_namespace = true
  chart            = "${path.module}/chart"
  wait             = false
}

resource "preflight_gate" "backend" {
  # Each upgrade has a new revision, and so is waited for too.
  triggers = { revision = helm_release.backend.metadata.revision }

  release {
    name      = helm_release.backend.name
    namespace = helm_release.backend.namespace
  }
}

resource "helm_release" "frontend" {
  name       = "frontend"
  namespace  = helm_release.backend.namespace
  chart      = "${path.module}/chart"
  wait       = false
  depends_on = [preflight_gate.backend]
}

resource "preflight_gate" "frontend" {
  triggers = { revision = helm_release.frontend.metadata.revision }

  release {
    name      = helm_release.frontend.name
    namespace = helm_release.frontend.namespace
  }
}

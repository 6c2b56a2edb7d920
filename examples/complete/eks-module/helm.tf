provider "helm" {
  kubernetes = {
    host                   = module.eks.cluster_endpoint
    cluster_ca_certificate = base64decode(module.eks.cluster_certificate_authority_data)

    exec = {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = "aws"
      args        = ["eks", "get-token", "--cluster-name", module.fargate.cluster_name]
    }
  }
}

resource "helm_release" "web" {
  name      = "web"
  namespace = kubernetes_namespace_v1.shop.metadata[0].name
  chart     = "${path.module}/../helm/chart"
  wait      = false
}

resource "preflight_gate" "web" {
  cluster_name     = module.eks.cluster_name
  cluster_endpoint = module.eks.cluster_endpoint
  triggers         = { revision = helm_release.web.metadata.revision }

  release {
    name      = helm_release.web.name
    namespace = helm_release.web.namespace
  }
}

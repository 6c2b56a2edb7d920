resource "preflight_fargate_profile" "dns" {
  cluster_name           = "lab"
  pod_execution_role_arn = "arn:aws:iam::111122223333:role/pods-ojl4ifba"
  subnet_ids             = ["subnet-32505375c5d3b1e9f", "subnet-d06f4d355361daaea"]
  fargate_profile_name   = "dns"
  selector {
    namespace = "kube-system"
    labels    = { k8s-app = "kube-dns" }
  }
}

resource "preflight_coredns" "this" {
  cluster_name = preflight_fargate_profile.dns.cluster_name
  compute_type = "fargate"
  timeout      = "3m"
}

resource "preflight_gate" "this" {
  cluster_name = preflight_coredns.this.cluster_name
  stable_for   = "0s"
  timeout      = "3m"
  triggers     = { coredns = preflight_coredns.this.revision, profile = preflight_fargate_profile.dns.arn }
}

resource "preflight_rbac" "web" {
  name         = "web"
  cluster_name = "lab"
  subject {
    kind      = "ServiceAccount"
    name      = "web"
    namespace = "default"
  }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["get"]
  }
}

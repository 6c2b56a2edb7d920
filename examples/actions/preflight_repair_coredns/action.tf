# terraform apply -invoke=action.preflight_repair_coredns.now
action "preflight_repair_coredns" "now" {
  config {
    cluster_name = var.cluster_name
  }
}

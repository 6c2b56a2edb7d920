# From the cluster's own events.
data "preflight_timeline" "live" {
  cluster_name = var.cluster_name
}

# From the output of: kubectl get events --all-namespaces -o json
data "preflight_timeline" "install" {
  events = file("${path.module}/events.json")
}

output "longest_stall_seconds" {
  value = data.preflight_timeline.install.longest_stall_seconds
}

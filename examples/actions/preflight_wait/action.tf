# On demand: terraform apply -invoke=action.preflight_wait.healthy
action "preflight_wait" "healthy" {
  config {
    cluster_name = var.cluster_name
    timeout      = "10m"
  }
}

# Or whenever a resource changes.
resource "terraform_data" "release" {
  input = "1.4.0"

  lifecycle {
    action_trigger {
      events  = [after_create, after_update]
      actions = [action.preflight_wait.healthy]
    }
  }
}

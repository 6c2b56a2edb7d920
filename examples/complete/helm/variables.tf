variable "kubeconfig" {
  description = "Path of the cluster's kubeconfig."
  type        = string
}

variable "kubeconfig" {
  description = "Path of the kubeconfig that the installer wrote."
  type        = string
}

variable "kubeconfig" {
  description = "Path of the cluster's kubeconfig."
  type        = string
}

variable "namespaces" {
  description = "Namespaces whose workloads must be ready. Null is the provider's default."
  type        = list(string)
  default     = null
}

variable "fail_after" {
  description = "How long a cause that needs action may last."
  type        = string
  default     = "3m"
}

variable "timeout" {
  description = "Longest wait of each step."
  type        = string
  default     = "15m"
}

variable "cluster_name" {
  description = "Name of the EKS cluster."
  type        = string
}

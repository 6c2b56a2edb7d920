variable "cluster_name" {
  description = "Name of the EKS cluster."
  type        = string
}

variable "pod_execution_role_arn" {
  description = "Role that trusts eks-fargate-pods.amazonaws.com."
  type        = string
}

variable "subnet_ids" {
  description = "Private subnets of the cluster's VPC."
  type        = list(string)
}

variable "vpc_id" {
  description = "VPC of the subnets."
  type        = string
}

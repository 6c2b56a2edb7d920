variable "cluster_name" {
  description = "Name of the new cluster."
  type        = string
}

variable "subnet_ids" {
  description = "Private subnets in at least two zones, with a NAT gateway."
  type        = list(string)
}

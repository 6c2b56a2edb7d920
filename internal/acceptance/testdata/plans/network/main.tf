# A VPC in the style of the common modules: subnets by count, ids through a local and element().

variable "zones" { default = ["us-east-1a", "us-east-1b"] }
variable "nat" { default = true }
variable "dns_hostnames" { default = true }

locals {
  vpc_id = aws_vpc.this.id
}

resource "aws_vpc" "this" {
  cidr_block           = "10.0.0.0/16"
  enable_dns_hostnames = var.dns_hostnames
}

resource "aws_internet_gateway" "this" {
  vpc_id = local.vpc_id
}

resource "aws_subnet" "public" {
  vpc_id            = local.vpc_id
  cidr_block        = "10.0.100.0/24"
  availability_zone = var.zones[0]
}

resource "aws_route_table" "public" {
  vpc_id = local.vpc_id
  route {
    cidr_block = "0.0.0.0/0"
    gateway_id = aws_internet_gateway.this.id
  }
}

resource "aws_route_table_association" "public" {
  subnet_id      = aws_subnet.public.id
  route_table_id = aws_route_table.public.id
}

resource "aws_eip" "nat" {
  count = var.nat ? 1 : 0
}

resource "aws_nat_gateway" "this" {
  count         = var.nat ? 1 : 0
  subnet_id     = aws_subnet.public.id
  allocation_id = aws_eip.nat[count.index].id
}

resource "aws_subnet" "private" {
  count             = length(var.zones)
  vpc_id            = local.vpc_id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = var.zones[count.index]
}

resource "aws_route_table" "private" {
  count  = length(var.zones)
  vpc_id = local.vpc_id
}

resource "aws_route" "nat" {
  count                  = var.nat ? length(var.zones) : 0
  route_table_id         = element(aws_route_table.private[*].id, count.index)
  destination_cidr_block = "0.0.0.0/0"
  nat_gateway_id         = element(aws_nat_gateway.this[*].id, count.index)
}

resource "aws_route_table_association" "private" {
  count          = length(var.zones)
  subnet_id      = element(aws_subnet.private[*].id, count.index)
  route_table_id = element(aws_route_table.private[*].id, count.index)
}

output "vpc_id" { value = local.vpc_id }
output "private_route_table" { value = aws_route_table.private[0].id }

output "public_subnet" {
  value      = aws_subnet.public.id
  depends_on = [aws_route_table_association.public]
}

output "private_subnets" {
  value      = aws_subnet.private[*].id
  depends_on = [aws_route.nat, aws_route_table_association.private]
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/cloud"
)

const planDescription = "A plan with four mistakes, each of which would fail long into the apply"

// mistakes is a cluster whose plan Terraform accepts.
const mistakes = `
variable "subnet_ids" { type = list(string) }
variable "cluster_role_arn" { type = string }
variable "node_role_arn" { type = string }

resource "aws_eks_cluster" "this" {
  name                          = "lab"
  version                       = "1.34"
  role_arn                      = var.cluster_role_arn
  bootstrap_self_managed_addons = false
  vpc_config {
    subnet_ids = var.subnet_ids
  }
}

resource "aws_eks_node_group" "general" {
  cluster_name   = aws_eks_cluster.this.name
  node_role_arn  = var.node_role_arn
  subnet_ids     = var.subnet_ids
  instance_types = ["m7g.4xlarge"]
  scaling_config {
    min_size     = 3
    desired_size = 3
    max_size     = 6
  }
}

resource "aws_eks_addon" "cni" {
  cluster_name         = aws_eks_cluster.this.name
  addon_name           = "vpc-cni"
  configuration_values = jsonencode({ env = { ENABLE_PREFIX_DELEGATION = true } })
  depends_on           = [aws_eks_node_group.general]
}
`

func runPlan(ctx context.Context) (err error) {
	heading("Starting a local stand-in for AWS, with a quota of 32 vCPUs")
	l, err := lab.New(ctx, lab.Options{EKS: true, NoDNS: true, Uncreated: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	l.AWS.SetQuota(cloud.StandardVCPUQuota, 32)
	nodeRole, err := cloud.NewRole(ctx, "ec2.amazonaws.com", "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy",
		"arn:aws:iam::aws:policy/AmazonEC2ContainerRegistryReadOnly", "arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy")
	if err != nil {
		return err
	}
	subnets, err := json.Marshal(l.VPC.PrivateSubnets)
	if err != nil {
		return err
	}
	w := &lab.Workdir{Env: append(l.User.AWSEnv(),
		"TF_VAR_subnet_ids="+string(subnets), "TF_VAR_cluster_role_arn="+l.ClusterRoleARN, "TF_VAR_node_role_arn="+nodeRole)}
	if w.Dir, err = os.MkdirTemp("", "demo"); err != nil {
		return err
	}
	if err := w.Write("main.tf", mistakes); err != nil {
		return err
	}

	heading("terraform plan -out plan")
	_, output, err := w.Plan(ctx, "-out=plan")
	if err != nil {
		return err
	}
	_, summary, _ := strings.Cut(output, "\nPlan: ")
	summary, _, _ = strings.Cut(summary, "\n")
	fmt.Printf("%s\nPlan: %s\n", strings.TrimPrefix(mistakes, "\n"), summary)

	heading("terraform show -json plan | preflight plan -")
	plan, err := w.Run(ctx, "show", "-json", "plan")
	if err != nil {
		return err
	}
	preflight := exec.CommandContext(ctx, lab.Binary(), "plan", "-")
	preflight.Dir, preflight.Env = w.Dir, append(os.Environ(), l.User.AWSEnv()...)
	preflight.Stdin, preflight.Stdout, preflight.Stderr = strings.NewReader(plan), os.Stdout, os.Stderr
	if err := preflight.Run(); preflight.ProcessState.ExitCode() != 1 {
		return errors.Join(errors.New("the plan's mistakes were not found"), err)
	}
	heading("Nothing was applied. Cleaning up.")
	return nil
}

package scenario

import "terraform-provider-preflight/internal/lab"

// kubeadm is a cluster with two nodes.
func kubeadm(edit func(*lab.DNS)) lab.Options { return lab.Options{Nodes: 2, EditDNS: edit} }

func healthy() []Scenario {
	return []Scenario{
		{
			Name: "healthy-kubeadm", Description: "Two nodes and CoreDNS",
			Options: kubeadm(nil), steps: []step{dnsWorks},
		},
		{
			Name: "healthy-kubeadm-1.20", Description: "The same on Kubernetes 1.20, with Secret tokens",
			Options: lab.Options{Version: lab.V1_20, Nodes: 2}, steps: []step{dnsWorks},
		},
		{
			Name: "healthy-fargate", Description: "CoreDNS on Fargate, with no aws-logging ConfigMap",
			Options: bareEKS(""), steps: []step{dnsProfile, installDNS(nil), dnsWorks},
		},
	}
}

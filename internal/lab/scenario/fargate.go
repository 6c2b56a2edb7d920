package scenario

import (
	"context"
	"time"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/sandbox"
)

// DNSSelector selects CoreDNS's pods.
var DNSSelector = eks.Selector{Namespace: system, Labels: map[string]string{"k8s-app": "kube-dns"}}

// dnsProfile is named to sort after the profiles that tests and examples add.
var dnsProfile = profile("system", DNSSelector)

var quick = eks.Settings{ProfileCreate: time.Second, ProfileDelete: 500 * time.Millisecond, PodStart: 500 * time.Millisecond, AddonUpdate: 500 * time.Millisecond}

// fargateOnly is an EKS cluster as it is created: no nodes, and CoreDNS Pending.
func fargateOnly(edit func(*lab.DNS)) lab.Options {
	return lab.Options{EKS: true, Settings: quick, EditDNS: edit}
}

// bareEKS has no CoreDNS yet, and gives Fargate's pods this message in place of a node.
func bareEKS(provisioning string) lab.Options {
	o := lab.Options{EKS: true, Settings: quick, NoDNS: true}
	o.Settings.Provisioning = provisioning
	return o
}

func computeType(value string) func(*lab.DNS) {
	return func(d *lab.DNS) { d.Annotate(eks.ComputeType, value) }
}

func restartedOnce(d *lab.DNS) {
	d.Annotate("kubectl.kubernetes.io/restartedAt", "2024-01-15T09:30:00Z")
}

// aSecondLater keeps the order of two creations visible in whole seconds.
func aSecondLater(ctx context.Context, _ *lab.Lab) error {
	sandbox.Sleep(ctx, 1100*time.Millisecond)
	return ctx.Err()
}

var timesOut = inOrder(installDNS(nil), eventSays(system, "coredns", "Pod provisioning timed out"))

func fargate() []Scenario {
	return []Scenario{
		{
			Name: "fargate-only", Description: "A new EKS cluster with no nodes and no profile; CoreDNS's template has no annotations map",
			RootCauses: []string{"fargate_no_profile"}, Repairable: true,
			Options: fargateOnly(nil), steps: []step{dnsPending},
		},
		{
			Name: "fargate-only-ec2", Description: "No nodes and no profile; CoreDNS's compute-type annotation is ec2",
			RootCauses: []string{"fargate_no_profile"}, Repairable: true,
			Options: fargateOnly(computeType("ec2")), steps: []step{dnsPending},
		},
		{
			Name: "fargate-only-fargate", Description: "No nodes and no profile; CoreDNS's compute-type annotation is fargate",
			RootCauses: []string{"fargate_no_profile"}, Repairable: true,
			Options: fargateOnly(computeType("fargate")), steps: []step{dnsPending},
		},
		{
			Name: "fargate-only-restarted", Description: "No nodes and no profile; CoreDNS's only annotation is restartedAt",
			RootCauses: []string{"fargate_no_profile"}, Repairable: true,
			Options: fargateOnly(restartedOnce), steps: []step{dnsPending},
		},
		{
			Name: "fargate-pinned-to-ec2", Description: "A profile selects CoreDNS, but its compute-type annotation is ec2",
			RootCauses: []string{"fargate_pinned_to_ec2"}, Repairable: true,
			Options: fargateOnly(computeType("ec2")), steps: []step{dnsPending, dnsProfile},
		},
		{
			Name: "fargate-pods-predate-profile", Description: "A profile selects CoreDNS, but came after its pods",
			RootCauses: []string{"fargate_pod_predates_profile"}, Repairable: true,
			Options: fargateOnly(nil), steps: []step{dnsPending, aSecondLater, dnsProfile},
		},
		{
			Name: "fargate-provisioning-timeout", Description: "Fargate times out on CoreDNS's pods, and the account shows no reason",
			RootCauses: []string{"fargate_provisioning_timeout"},
			Options:    bareEKS(eks.ProvisioningTimeout), steps: []step{dnsProfile, timesOut},
		},
	}
}

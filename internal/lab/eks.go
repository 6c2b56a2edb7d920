package lab

import (
	"context"
	"strings"

	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/controlplane"
	"terraform-provider-preflight/internal/lab/eks"
)

func (l *Lab) startEKS(ctx context.Context) (err error) {
	if l.VPC, err = cloud.NewVPC(ctx); err != nil {
		return err
	}
	if l.RoleARN, err = cloud.NewRole(ctx, cloud.FargatePrincipal, cloud.PodExecutionPolicy); err != nil {
		return err
	}
	l.ClusterName = "lab"
	l.EKS = eks.New(eks.Config{
		Name: l.ClusterName, Version: string(l.options.Version), Endpoint: l.Endpoint, CA: l.CA, VPC: l.VPC,
		Client: l.Client, AWS: l.AWS, Settings: l.options.Settings, Provision: l.provision, Dismantle: l.dismantle,
		ApplyAddon: func(ctx context.Context, computeType string) error {
			return l.InstallDNS(ctx, func(d *DNS) {
				if computeType != "" {
					d.Annotate(eks.ComputeType, strings.ToLower(computeType))
				}
			})
		},
	})
	l.Plane.Handle("/mutate", controlplane.PodAdmission(l.EKS.Mutate))
	return nil
}

// AddProfile adds an ACTIVE Fargate profile with the lab's role and subnets.
func (l *Lab) AddProfile(ctx context.Context, name string, selectors ...eks.Selector) error {
	return l.EKS.AddProfile(ctx, eks.Profile{Name: name, RoleARN: l.RoleARN, Selectors: selectors}, 0)
}

package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/eks"
)

func TestEKSPrerequisites(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true, Uncreated: true})
	nodeRole, err := cloud.NewNodeRole(t.Context())
	must(t, err)
	l.AWS.SetQuota("L-DB2E81BA", 4)
	source := func(name, body string) string {
		return fmt.Sprintf("data \"preflight_eks_prerequisites\" %q {\nsubnet_ids = [\"%s\"]\n%s\n}\n",
			name, strings.Join(l.VPC.PrivateSubnets, `", "`), body)
	}
	gpu := l.User.Provider() + source("gpu", `cluster_name = "lab"
node_group {
  name           = "gpu"
  instance_types = ["g4dn.xlarge"]
  desired_size   = 2
}`)
	const address = "data.preflight_eks_prerequisites."
	runSteps(t, resource.TestStep{
		Config: gpu + source("sound", fmt.Sprintf(`role_arn = %q
node_group {
  name          = "web"
  node_role_arn = %q
}
addon {
  name                 = "coredns"
  configuration_values = jsonencode({ replicaCount = 3 })
}`, l.ClusterRoleARN, nodeRole)) + source("broken", fmt.Sprintf(`role_arn = %q
version = "1.34"
node_group {
  name       = "web"
  ami_type   = "AL2_x86_64"
  subnet_ids = [%q]
}
addon {
  name    = "vpc-cni"
  version = "v0.1.0-eksbuild.1"
}`, l.RoleARN, l.VPC.PublicSubnet)),
		ConfigStateChecks: slices.Concat(
			diagnosed(address+"sound", "healthy"),
			diagnosed(address+"gpu", "unhealthy", "quota_exceeded"),
			diagnosed(address+"broken", "unhealthy", "addon_version_unsupported", invalidCluster, invalidGroup, badSubnet)),
		Check: resource.TestMatchResourceAttr(address+"broken", "report", phrase(`node_group["web"]: ami_type is AL2_x86_64`)),
	}, resource.TestStep{
		// The group that now exists is not counted a second time.
		PreConfig: func() {
			l.EKS.AddCluster(l.User.AWS.Principal)
			l.EKS.PutNodeGroup(eks.NodeGroup{Name: "gpu-2026", Status: "ACTIVE"})
		},
		Config:            gpu,
		ConfigStateChecks: diagnosed(address+"gpu", "healthy"),
	}, resource.TestStep{
		PreConfig:         func() { l.AWS.Deny(l.User.AWS.Principal, "eks:*") },
		Config:            l.User.Provider() + `data "preflight_eks_prerequisites" "denied" { version = "1.34" }`,
		ConfigStateChecks: diagnosed(address+"denied", "unknown"),
	})
}

package realaws

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/provider"
)

const profileAddress = "preflight_fargate_profile.this"

// exercise takes pods from no profile to a profile and on to the next one.
// In the cluster it writes only inside a namespace of its own.
func exercise(t *testing.T) {
	g := setUp(t)
	plans := func(action plancheck.ResourceActionType) resource.ConfigPlanChecks {
		return resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{plancheck.ExpectResourceAction(profileAddress, action)}}
	}
	works := resource.ComposeAggregateTestCheckFunc(
		resource.TestCheckResourceAttr(profileAddress, "status", "ACTIVE"),
		resource.TestCheckResourceAttr("preflight_coredns.this", "changes.#", "0"),
		resource.TestCheckResourceAttr("data.preflight_diagnosis.this", "status", "healthy"),
		func(*terraform.State) error { return g.podsRunOnTheProfile(t.Context()) },
	)
	resource.Test(t, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
			"preflight": providerserver.NewProtocol6WithError(provider.New("test")()),
		},
		Steps: []resource.TestStep{
			{Config: g.gateAlone(), ExpectError: regexp.MustCompile(`\[fargate_no_profile\]`)},
			{Config: g.config("{}"), Check: works},
			{
				ResourceName: profileAddress, ImportState: true, ImportStateVerify: true,
				ImportStateVerifyIgnore: []string{"fargate_profile_name_prefix"},
			},
			{Config: g.config(`{ app = "sleeper" }`), ConfigPlanChecks: plans(plancheck.ResourceActionUpdate), Check: works},
		},
		CheckDestroy: func(*terraform.State) error {
			names, err := g.profiles(t.Context())
			if len(names) > 0 {
				return fmt.Errorf("destroy left the profiles %v", names)
			}
			return err
		},
	})
}

func (g target) gateAlone() string {
	return fmt.Sprintf(`
resource "preflight_gate" "early" {
  cluster_name = %q
  namespaces   = [%q]
  checks       = ["fargate", "workloads"]
  fail_after   = "0s"
  timeout      = "15s"
}
`, g.clusterName, g.name)
}

func (g target) config(labels string) string {
	return fmt.Sprintf(`
locals {
  cluster = %q
  name    = %q
  role    = %q
  subnets = split(",", %q)
}

data "preflight_fargate_prerequisites" "this" {
  cluster_name           = local.cluster
  subnet_ids             = local.subnets
  pod_execution_role_arn = local.role

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = self.report
    }
  }
}

resource "preflight_fargate_profile" "this" {
  cluster_name                = data.preflight_fargate_prerequisites.this.cluster_name
  fargate_profile_name_prefix = "${local.name}-"
  pod_execution_role_arn      = local.role
  subnet_ids                  = local.subnets
  tags                        = { run = local.name }

  selector {
    namespace = local.name
    labels    = %s
  }
}

resource "preflight_rbac" "this" {
  cluster_name = local.cluster
  namespace    = local.name
  name         = "reader"

  subject {
    kind = "ServiceAccount"
    name = "default"
  }

  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["list"]
  }
}

# With every repair off, this only waits for the user's DNS.
resource "preflight_coredns" "this" {
  cluster_name = local.cluster
  ensure_rbac  = false
  renew_token  = false
}

resource "preflight_gate" "this" {
  cluster_name  = preflight_rbac.this.cluster_name
  namespaces    = [local.name]
  resolve       = ["kubernetes.default"]
  retry_stalled = true
  stable_for    = "1s"
  triggers      = { profile = preflight_fargate_profile.this.arn }

  # The test writes only in its own namespace.
  probe { enabled = false }

  can_i {
    verb            = "list"
    resource        = "pods"
    namespace       = local.name
    service_account = "default"
  }
}

data "preflight_diagnosis" "this" {
  cluster_name = local.cluster
  namespaces   = [local.name]
  depends_on   = [preflight_gate.this]
}
`, g.clusterName, g.name, g.roleARN, strings.Join(g.subnets, ","), labels)
}

// podsRunOnTheProfile asks the cluster itself, not the provider.
func (g target) podsRunOnTheProfile(ctx context.Context) error {
	profiles, err := g.profiles(ctx)
	if err != nil {
		return err
	}
	if len(profiles) != 1 {
		return fmt.Errorf("the run has the profiles %v, want one", profiles)
	}
	pods, err := g.Kube.Pods(g.name).List(ctx,
		metav1.ListOptions{LabelSelector: "eks.amazonaws.com/fargate-profile=" + profiles[0]})
	if err != nil {
		return err
	}
	running := 0
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			running++
		}
	}
	if running != 2 {
		return fmt.Errorf("%d pods run on profile %s, want 2", running, profiles[0])
	}
	return nil
}

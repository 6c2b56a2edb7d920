package acceptance

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/node"
	"terraform-provider-preflight/internal/lab/scenario"
)

// wiredModule is modules/fargate with hashicorp/kubernetes wired to it as in Getting started.
func wiredModule(l *lab.Lab, lines ...string) string {
	lines = append(lines, fmt.Sprintf("pod_execution_role = { arn = %q }", l.RoleARN))
	return fargateModuleBlock(l, "fargate", lines...) + fmt.Sprintf(`
provider "kubernetes" {
  host                   = %q
  cluster_ca_certificate = %q
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "aws"
    args        = ["eks", "get-token", "--cluster-name", module.fargate.cluster_name]
  }
}
`, l.Endpoint, l.CA)
}

// releaseBlock stands for a Helm release: a Deployment that Terraform installs through the gated provider.
func releaseBlock(namespace, name string, replicas int) string {
	return fmt.Sprintf(`
resource "kubernetes_deployment_v1" %[2]q {
  wait_for_rollout = false
  metadata {
    namespace = %[1]q
    name      = %[2]q
  }
  spec {
    replicas = %[3]d
    selector { match_labels = { app = %[2]q } }
    template {
      metadata { labels = { app = %[2]q } }
      spec {
        container {
          name  = "main"
          image = "registry.example.com/main:1.0"
        }
      }
    }
  }
}
`, namespace, name, replicas)
}

// controllerWebhook fails closed on every new Service, and goes before its Deployment does.
const controllerWebhook = `
resource "kubernetes_service_v1" "controller" {
  metadata {
    namespace = "ingress"
    name      = "controller"
  }
  spec {
    selector = { app = "controller" }
    port { port = 443 }
  }
}
resource "kubernetes_validating_webhook_configuration_v1" "controller" {
  metadata { name = "controller" }
  webhook {
    name                      = "services.example.com"
    admission_review_versions = ["v1"]
    failure_policy            = "Fail"
    side_effects              = "None"
    client_config {
      service {
        namespace = "ingress"
        name      = "controller"
      }
    }
    rule {
      api_groups   = [""]
      api_versions = ["v1"]
      operations   = ["CREATE"]
      resources    = ["services"]
    }
  }
  depends_on = [kubernetes_deployment_v1.controller, kubernetes_service_v1.controller]
}
`

func TestFargateModuleLetsReleasesChangeWithIt(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), scenario.Start(t, "fargate-only")
	must(t, l.AddNamespace(ctx, "ingress", nil))
	const system = `"kube-system"`
	config := func(namespaces, failAfter string, metricsReplicas int) string {
		return wiredModule(
			l,
			"namespaces = ["+namespaces+"]",
			fmt.Sprintf("fail_after = %q", failAfter),
		) + releaseBlock(
			"kube-system",
			"metrics",
			metricsReplicas,
		)
	}
	m := newFargateModule(t, l, config(system+`, "ingress"`, "1m", 1)+releaseBlock("ingress", "controller", 1))
	m.awsCommand(l)
	m.apply()
	must(t, l.AwaitRollout(ctx, "ingress", "controller"))
	m.configure(config(system+`, "ingress"`, "1m", 1) + releaseBlock("ingress", "controller", 1) + controllerWebhook)
	m.apply()

	// One change removes a controller's release and its namespace.
	m.configure(config(system, "1m", 1))
	says(t, m.apply(), "Warning: Pods will hold a Fargate profile back", "- Deployment ingress/controller", "3 destroyed")
	namespacesAre(t, l, "ingress kube-system kube-system")
	must(t, l.AwaitDryRun(ctx,
		`{"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "default", "name": "a"}, "spec": {"ports": [{"port": 80}]}}`))
	awaitPodCount(t, l, "ingress", "", 0)
	servingAtLeast(t, l, map[string]int{"kube-system/kube-dns": 2, "kube-system/metrics": 1}, func() { m.apply() })
	namespacesAre(t, l, "kube-system kube-system")

	// A broken release in kube-system still fails the apply, and the error says how to get past the gate.
	l.Nodes.Simulate("kube-system", "metrics", node.Behavior{State: node.CrashLoop})
	must(t, l.AwaitPods(ctx, "kube-system", "metrics", "CrashLoopBackOff"))
	m.configure(config(system+`, "shop"`, "1s", 1))
	output := m.fails("apply", "[container_crashing]", "with module.fargate.preflight_gate.this", `set on_failure = "warn" for one apply`)
	says(t, output, "preflight_gate.access[0]: Modifications complete")

	// One change fixes it, and adds a namespace.
	m.configure(config(system+`, "shop", "bank"`, "1m", 0))
	m.apply()
	deployment, err := l.Client.AppsV1().Deployments("kube-system").Get(ctx, "metrics", metav1.GetOptions{})
	must(t, err)
	if namespacesAre(t, l, "bank", "shop", "kube-system kube-system"); *deployment.Spec.Replicas != 0 {
		t.Error("the fix was not applied")
	}
}

func TestFargateModuleChecksSubnetsBeforeTheClusterExists(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true, Uncreated: true})
	cluster := fmt.Sprintf(`
resource "aws_eks_cluster" "this" {
  name     = %q
  role_arn = %q
  vpc_config { subnet_ids = ["%s"] }
}`, l.ClusterName, l.ClusterRoleARN, strings.Join(l.VPC.PrivateSubnets, `", "`))
	block := func(label, name, subnet string, lines ...string) string {
		return strings.NewReplacer(fmt.Sprintf("%q", l.ClusterName), "aws_eks_cluster.this."+name, l.VPC.PrivateSubnets[0], subnet).
			Replace(fargateModuleBlock(l, label, append(lines, "cluster_endpoint = aws_eks_cluster.this.endpoint")...))
	}
	// The cluster's name is known in the plan, and its id is not.
	m := newFargateModule(t, l, cluster+block("known", "name", l.VPC.PublicSubnet)+block("unknown", "id", l.VPC.PublicSubnet)+
		block("named", "id", l.VPC.PublicSubnet, "coredns = false", `profiles = { a = { selectors = [{ namespace = "a" }] } }`))
	output := m.fails("plan", l.VPC.PublicSubnet)
	if count := strings.Count(output, "[fargate_subnet_public]"); count != 3 {
		t.Errorf("%d of three modules name the public subnet:\n%s", count, output)
	}

	m.configure(cluster + block("known", "name", l.VPC.PrivateSubnets[0]) + block("unknown", "id", l.VPC.PrivateSubnets[0]))
	m.plan(true)
}

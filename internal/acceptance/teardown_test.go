package acceptance

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/controllers"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/node"
)

// subnetsAndControllers is what Terraform owns of a cluster that exists.
const subnetsAndControllers = `
resource "aws_subnet" "this" {
  count             = 2
  vpc_id            = %q
  cidr_block        = "10.0.2${count.index}.0/24"
  availability_zone = ["us-east-1a", "us-east-1b"][count.index]
  timeouts { delete = "3s" }
}

provider "kubernetes" { config_path = %q }

resource "kubernetes_deployment_v1" "controller" {
  for_each         = toset(["aws-load-balancer-controller", "karpenter"])
  depends_on       = [aws_subnet.this]
  wait_for_rollout = false
  metadata {
    namespace = "kube-system"
    name      = each.key
  }
  spec {
    selector { match_labels = { app = each.key } }
    template {
      metadata { labels = { app = each.key } }
      spec {
        node_name = "node-1"
        container {
          name  = "controller"
          image = "registry.example.com/controller:1.0"
        }
      }
    }
  }
}

output "subnets" { value = aws_subnet.this[*].id }
`

func TestAPlainDestroyHangsAndTheTeardownCuresIt(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true, Nodes: 1})
	plain := fmt.Sprintf(subnetsAndControllers, l.VPC.ID, l.User.Kubeconfig)
	d := doomed{module: newModule(t, plain), lab: l}
	d.Env = l.User.AWSEnv()
	d.apply()
	options := controllers.Options{VPC: l.VPC.ID, Linger: time.Second}
	must(t, json.Unmarshal([]byte(exampleCommand(d.module, "output", "-json", "subnets")), &options.Subnets))
	d.startControllers(options)
	d.add(everyLoadBalancer, 4)
	must(t, d.set.AddNode(t.Context(), "general", "made-1"))

	d.fails("destroy", "deleting EC2 Subnet", "DependencyViolation")

	d.configure(plain + teardownBlock(l, "depends_on = [kubernetes_deployment_v1.controller]"))
	d.apply()
	says(t, d.with(allowLab).destroy(), "Destroy complete! Resources: 5 destroyed")
	d.holdsNothing()
}

// The load balancer controller runs on one of Karpenter's nodes, and deletes a security group only a while after its Ingress.
func testTeardownOfEverything(t *testing.T) {
	ctx := t.Context()
	d := newDoomed(t, true, "", controllers.Karpenter)
	d.set.Close()
	d.startControllers(controllers.Options{Linger: 2 * time.Second})
	who := documentedFor(t, "plan", "teardown").identity(t, d.lab, "destroyer")
	d.configure(who.Provider() + teardownBlock(d.lab, ""))
	must(t, d.set.AddNode(ctx, "general", "made-1"))
	must(t, d.set.Deploy(ctx, controllers.LoadBalancers, map[string]string{controllers.PoolLabel: "general"}))
	d.add(everyLoadBalancer, 4)
	neverSays(t, d.apply(), "Warning")
	says(t, d.with(allowLab).plan(false), "A permission to tear down lab is set")

	says(t, d.with(allowLab).plan(true, "-destroy"), "is allowed, and takes the cluster out of service", "HTTPRoute default/api",
		"Gateway default/edge", "Ingress default/shop (at k8s-", "Service default/classic", "Service default/network",
		"NodePool general", "NodeClaim made-1 (node made-1)", "EC2NodeClass default", "instance i-", "load balancer k8s-")
	d.wroteNothing()

	output := d.with(allowLab).destroy()
	_, lastGone := d.set.InAWS()
	if lag := time.Since(lastGone); lag > 2*time.Second {
		t.Errorf("the destroy ended %s after the last thing went", lag)
	}
	d.holdsNothing()
	neverSays(t, output, "default/plain", "Not proved", "leaves these in place")
	want := []string{
		"delete ec2nodeclasses/default", "delete gateways/edge", "delete httproutes/api", "delete ingresses/shop",
		"delete nodepools/general", "delete services/classic", "delete services/network",
	}
	// The garbage collector may get to the claim first.
	got := slices.DeleteFunc(d.wrote(), func(write string) bool { return write == "delete nodeclaims/made-1" })
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the writes are %v, want %v", got, want)
	}
	nothingWasForbidden(t, d.lab)
	for _, action := range actionsOf(d.lab, who) {
		if !strings.Contains(action, ":Describe") {
			t.Errorf("the teardown called %s", action)
		}
	}
}

func TestATeardownThatIsNotAllowedWritesNothing(t *testing.T) {
	t.Parallel()
	d := newDoomed(t, true, `fail_after = "1s"`, controllers.LoadBalancers, controllers.Karpenter, controllers.Volumes)
	d.add(publicIngress+claimOfClass("data", "gp3"), 2)
	must(t, d.set.AddNode(t.Context(), "general", "made-1"))
	d.apply()

	refusal := []string{
		"Error: The teardown of lab is not allowed", "Ingress default/shop", "NodeClaim made-1", "(fail_after)",
		allowLab + " terraform destroy", "terraform state rm",
	}
	d.fails("destroy", refusal...)
	d.with("PREFLIGHT_ALLOW_TEARDOWN=other,*,lab-2", deleteVolumes).fails("destroy", refusal...)
	renamed := strings.Replace(teardownBlock(d.lab, ""), `"this"`, `"renamed"`, 1)
	d.configure(d.lab.User.Provider() + renamed)
	d.fails("apply", append(refusal, "add a moved block")...)

	// No change of its arguments replaces it.
	d.configure(d.lab.User.Provider() + renamed + teardownBlock(d.lab, `
name             = "another"
region           = "us-east-1"
cluster_endpoint = "https://elsewhere.example.com"
fail_after       = "1s"
keep             = ["ing/default/shop", "NodePool general"]`))
	says(t, d.apply(), "0 added, 1 changed, 0 destroyed")
	says(t, d.destroy("-target=preflight_teardown.this"), "leaves these in place", "Ingress default/shop (named in keep)", "(vol-")
	d.wroteNothing()
}

func claimOfClass(name, class string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: default, name: %s}, spec: "+
		"{storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n", name, class)
}

// database would lose the claim that is kept, data-db-1, if it were only scaled down.
const database = `
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: default, name: db}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: registry.example.com/db:1.0}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestTeardownDeletesVolumesOnlyWithTheSecondPermission(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := newDoomed(t, true, "keep = [\"pvc/default/data-db-1\"]\nfail_after = \"2s\"", controllers.Volumes)
	d.add(database+claimOfClass("archive", "retained"), 3)
	must(t, d.lab.AwaitPods(ctx, "default", "db-0", "Ready"))
	must(t, d.lab.AwaitPods(ctx, "default", "db-1", "Ready"))
	all, _ := d.set.InAWS()
	d.apply()
	says(t, d.with(allowLab).plan(true, "-destroy"), append(all, "has nothing to delete", "To stay:")...)
	_, named, _ := strings.Cut(d.with(allowLab).destroy(), "The teardown leaves these in place")
	says(t, named, append(all, "of claim default/archive, retained")...)
	d.wroteNothing()

	d.configure("provider \"preflight\" {\nallow_teardown = [\"lab\"]\ndelete_volumes = [\"lab\"]\n" + d.lab.User.AWSArguments() + "}\n" +
		teardownBlock(d.lab, "keep = [\"pvc/default/data-db-1\"]\nfail_after = \"2s\""))
	d.apply()
	d.scale(controllers.Volumes, 0)
	d.fails("destroy", "ebs.csi.aws.com has not deleted it [deletion_blocked]", "bring back the controller")
	d.scale(controllers.Volumes, 1)
	d.destroy()

	claims, err := d.lab.Client.CoreV1().PersistentVolumeClaims("default").List(ctx, metav1.ListOptions{})
	must(t, err)
	var names []string
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil {
			names = append(names, claim.Name)
		}
	}
	if left, _ := d.set.InAWS(); len(left) != 2 || !slices.Equal(names, []string{"archive", "data-db-1"}) {
		t.Errorf("the claims are %v, and the volumes %v", names, left)
	}
}

// blockage breaks a cluster that has an Ingress and one of Karpenter's nodes, and returns the fix.
type blockage struct {
	name   string
	breaks func(doomed) (fix func())
	says   []string
}

func deadWebhook(operation admissionv1.OperationType) func(doomed) func() {
	return func(d doomed) func() {
		ctx := d.t.Context()
		hook := lab.WebhookServer{Namespace: "kube-system", Name: "uninstalled"}.
			Webhook("vingress.elbv2.k8s.aws", "/validate", "ingresses.networking.k8s.io")
		hook.Rules[0].Operations = []admissionv1.OperationType{admissionv1.Create, operation}
		must(d.t, d.lab.AddWebhooks(ctx, hook))
		must(d.t, d.lab.AwaitDryRun(ctx, strings.Replace(strings.TrimPrefix(publicIngress, "\n---"), "shop", "new", 1), "failed calling"))
		return func() {
			configurations := d.lab.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
			must(d.t, configurations.Delete(ctx, hook.Name, metav1.DeleteOptions{}))
		}
	}
}

func onKarpentersNode(d doomed, annotations map[string]string) {
	ctx := d.t.Context()
	web := lab.Deployment("default", "web", func(p *corev1.PodSpec) {
		p.NodeSelector = map[string]string{controllers.PoolLabel: "general"}
	})
	web.Spec.Template.Annotations = annotations
	must(d.t, d.lab.Create(ctx, web))
	must(d.t, d.lab.AwaitRollout(ctx, "default", "web"))
}

var blockages = []blockage{
	{"a controller is down", func(d doomed) func() {
		d.lab.Nodes.Simulate("kube-system", controllers.LoadBalancers, node.Behavior{State: node.CrashLoop, Log: "panic: no region\n"})
		must(d.t, d.lab.AwaitPods(d.t.Context(), "kube-system", controllers.LoadBalancers, "CrashLoopBackOff"))
		return func() { d.lab.Nodes.Simulate("kube-system", controllers.LoadBalancers, node.Behavior{}) }
	}, []string{"[container_crashing]", "panic: no region", "This also explains:", "deletion_blocked (default/shop)"}},
	{"a controller is gone", func(d doomed) func() {
		deployments := d.lab.Client.AppsV1().Deployments("kube-system")
		d.scale(controllers.LoadBalancers, 0)
		must(d.t, deployments.Delete(d.t.Context(), controllers.LoadBalancers, metav1.DeleteOptions{}))
		return func() {
			must(d.t, d.set.Deploy(d.t.Context(), controllers.LoadBalancers, map[string]string{"kubernetes.io/hostname": "node-1"}))
		}
	}, []string{"[deletion_blocked]", "ingress.k8s.aws/resources", "install the AWS Load Balancer Controller again"}},
	{"Karpenter is scaled to zero", func(d doomed) func() {
		d.scale(controllers.Karpenter, 0)
		return func() { d.scale(controllers.Karpenter, 1) }
	}, []string{"NodeClaim made-1", "[deletion_blocked]", "scale Deployment kube-system/karpenter up again"}},
	{"a dead webhook holds the finalizer", deadWebhook(admissionv1.Update),
		[]string{"vingress.elbv2.k8s.aws cannot be called", "deletion_blocked (default/shop)"}},
	{"a dead webhook refuses the deletion", deadWebhook(admissionv1.Delete),
		[]string{"vingress.elbv2.k8s.aws cannot be called", "deletion_blocked (default/shop)"}},
	{"deletion protection is on", func(d doomed) func() {
		d.protectIngress(true)
		return func() { d.protectIngress(false) }
	}, []string{"[deletion_blocked]", "deletion_protection is enabled", "deletion_protection.enabled=false"}},
	{"a budget holds a node", func(d doomed) func() {
		onKarpentersNode(d, nil)
		must(d.t, d.lab.Apply(d.t.Context(), `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: default, name: web},
			spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}`))
		return func() {
			must(d.t, d.lab.Client.PolicyV1().PodDisruptionBudgets("default").Delete(d.t.Context(), "web", metav1.DeleteOptions{}))
		}
	}, []string{"PodDisruptionBudget default/web allows no eviction", "Delete the budget", "deletion_blocked (made-1)"}},
	{"a pod may not be disrupted", func(d doomed) func() {
		onKarpentersNode(d, map[string]string{"karpenter.sh/do-not-disrupt": "true"})
		return func() {
			must(d.t, d.lab.Client.AppsV1().Deployments("default").Delete(d.t.Context(), "web", metav1.DeleteOptions{}))
		}
	}, []string{"[deletion_blocked]", "karpenter.sh/do-not-disrupt is on Pod default/web-"}},
}

func TestABlockedTeardownNamesItsCause(t *testing.T) {
	t.Parallel()
	for _, b := range blockages {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			d := newDoomed(t, false, "fail_after = \"4s\"\ntimeout = \"90s\"", controllers.LoadBalancers, controllers.Karpenter)
			d.add(publicIngress, 1)
			must(t, d.set.AddNode(t.Context(), "general", "made-1"))
			d.apply()
			fix := b.breaks(d)
			d.with(allowLab).fails("destroy", append(b.says, "(fail_after)")...)
			fix()
			d.with(allowLab).destroy()
			if output, status := byKubeconfig(t, d.lab.User).run("teardown"); status != 0 {
				t.Errorf("something is left:\n%s", output)
			}
		})
	}
}

const gitOps = `
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: default, name: flux}, spec: {prune: true}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: default, name: remote},
 spec: {destination: {server: "https://other.example.com"}, syncPolicy: {automated: {}}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {namespace: default, name: argo},
 spec: {ignoreApplicationDifferences: [{jsonPointers: [/spec/source]}]}}
`

const ownedApplication = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: default, name: argo,
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: argo, controller: true, uid: %s}]},
  spec: {destination: {server: "https://kubernetes.default.svc"}, syncPolicy: {automated: {selfHeal: true}}}}`

func TestTeardownSuspendsGitOpsFirst(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := newDoomed(t, false, `fail_after = "2s"`)
	d.add(gitOps, 1)
	sets := d.lab.Dynamic.Resource(schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applicationsets"})
	set, err := sets.Namespace("default").Get(ctx, "argo", metav1.GetOptions{})
	must(t, err)
	d.add(fmt.Sprintf(ownedApplication, set.GetUID()), 2)
	d.apply()
	says(t, d.with(allowLab).destroy(), "To suspend: ApplicationSet default/argo Kustomization default/flux Application default/argo")
	writes := d.wrote()
	if len(writes) != 5 || writes[0] != "patch applicationsets/argo" || !strings.HasPrefix(writes[2], "patch") {
		t.Errorf("want three patches, the set's first, and then two deletions: %v", writes)
	}
	if set, err = sets.Namespace("default").Get(ctx, "argo", metav1.GetOptions{}); !strings.Contains(fmt.Sprint(set), "/spec/source") {
		t.Errorf("the set lost its own rule: %v, %v", set, err)
	}

	// What is not suspended is told of, and is not fought for ever.
	d.add(strings.Split(gitOps, "prune")[0]+"suspend: false}}", 1)
	d.configure(d.lab.User.Provider() + teardownBlock(d.lab, "fail_after = \"2s\"\nkeep = [\"kustomization/default/flux\"]"))
	d.apply()
	must(t, d.lab.Apply(ctx, `{apiVersion: v1, kind: Service, metadata: {namespace: default, name: slow, finalizers: [example.com/slow]},
		spec: {type: LoadBalancer, loadBalancerClass: example.com/slow, ports: [{port: 80}]}}`))
	d.with(allowLab).fails("destroy", "Service default/flux is made again whenever it is deleted [deletion_blocked]", "written by kubectl")
}

func TestTeardownGoesOnlyByAControllersMark(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := newDoomed(t, true, `fail_after = "2s"`)
	vpc := d.lab.VPC
	elsewhere, err := cloud.NewVPC(ctx)
	must(t, err)
	marks := map[string]string{"elbv2.k8s.aws/cluster": "lab", "ingress.k8s.aws/stack": "default/shop"}
	older := cloud.LoadBalancer{VPC: vpc.ID, Subnets: vpc.PrivateSubnets, Tags: marks}
	must(t, older.Create(ctx))
	time.Sleep(1100 * time.Millisecond) // Dates are compared by the second.
	d.lab.EKS.EditCluster(func(c *eks.Cluster) { c.CreatedAt = eks.Timestamp{Time: time.Now()} })
	owned := map[string]string{"kubernetes.io/cluster/lab": "owned"}
	strangers := []*cloud.LoadBalancer{
		{VPC: vpc.ID, Subnets: vpc.PrivateSubnets, Tags: owned},
		{VPC: vpc.ID, Subnets: vpc.PrivateSubnets, Tags: owned, Classic: true},
		{
			VPC: vpc.ID, Subnets: vpc.PrivateSubnets, Tags: map[string]string{
				"elbv2.k8s.aws/cluster": "lab-2", "service.k8s.aws/stack": "a/b",
			},
		},
		{VPC: elsewhere.ID, Subnets: elsewhere.PrivateSubnets, Tags: marks},
	}
	for _, b := range strangers {
		must(t, b.Create(ctx))
	}
	leaked := cloud.LoadBalancer{VPC: vpc.ID, Subnets: vpc.PrivateSubnets, Tags: map[string]string{
		"elbv2.k8s.aws/cluster": "lab", "service.k8s.aws/stack": "default/stripped",
	}}
	must(t, leaked.Create(ctx))
	d.apply()
	output := d.with(allowLab).fails("destroy", "AWS still has load balancer "+leaked.Name, "[deletion_blocked]",
		"aws elbv2 delete-load-balancer --region us-east-1 --load-balancer-arn "+leaked.ARN, "--group-id "+leaked.SecurityGroup)
	for _, b := range append(strangers, &older) {
		neverSays(t, output, b.Name, b.SecurityGroup, b.Interface)
	}
	must(t, errors.Join(leaked.Delete(ctx), leaked.Release(ctx), leaked.DeleteGroup(ctx)))
	neverSays(t, d.with(allowLab).destroy(), "Warning")
}

func TestTeardownNeverTouchesARebuiltCluster(t *testing.T) {
	t.Parallel()
	for _, onEKS := range []bool{true, false} {
		t.Run(fmt.Sprint("EKS=", onEKS), func(t *testing.T) {
			t.Parallel()
			d := newDoomed(t, onEKS, "")
			d.add(controllers.Service("default", "old"), 1)
			leaked, _ := d.set.InAWS()
			d.apply()
			state := d.State()
			d.set.Close()
			must(t, d.lab.RebuildCluster(t.Context()))
			d.startControllers(controllers.Options{})
			d.add(controllers.Service("default", "new"), 1)
			successors, _ := d.set.InAWS()
			for _, refresh := range []string{"-refresh=true", "-refresh=false"} {
				must(t, d.Write("terraform.tfstate", state))
				output := d.with(allowLab, deleteVolumes).destroy(refresh)
				neverSays(t, output, successors...)
				says(t, output, "The cluster is gone")
				if onEKS {
					says(t, output, "load balancer "+leaked[0], "not confirmed")
				}
			}
			d.wroteNothing()

			must(t, d.Write("terraform.tfstate", state))
			says(t, d.apply(), "The cluster is gone", "0 added, 1 changed, 0 destroyed")
			d.with(allowLab).destroy()
			d.holdsNothing()
		})
	}
}

func TestAKilledTeardownGoesOn(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := newDoomed(t, true, "", controllers.LoadBalancers, controllers.Karpenter)
	d.add(everyLoadBalancer, 4)
	must(t, d.set.AddNode(ctx, "general", "made-1"))
	d.apply()
	d.scale(controllers.LoadBalancers, 0)
	destroy, err := d.with(allowLab).Start(ctx, "destroy", "-auto-approve")
	must(t, err)
	must(t, lab.Await(ctx, func() error {
		if !slices.Contains(d.wrote(), "delete ingresses/shop") {
			return errors.New("the Ingress is not deleted yet")
		}
		return nil
	}))
	must(t, destroy.KillProvider())
	if output, err := destroy.Wait(); err == nil || slices.Contains(d.wrote(), "delete nodepools/general") {
		t.Fatalf("the destroy went on:\n%s", output)
	}
	d.scale(controllers.LoadBalancers, 1)
	d.with(allowLab).destroy()
	d.holdsNothing()
}

func TestATeardownThatCannotSeeOrWriteFails(t *testing.T) {
	t.Parallel()
	d := newDoomed(t, false, "")
	d.Program = "tofu"
	d.add(controllers.Service("default", "web"), 1)
	reader, err := d.lab.NewIdentity(t.Context(), "reader",
		rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}})
	must(t, err)
	block := teardownBlock(d.lab, `fail_after = "1s"`)
	d.configure(reader.Provider() + block)
	d.apply()
	d.with(allowLab).fails("destroy", "[deletion_blocked]", `cannot delete resource "services"`, "preflight-teardown")

	d.configure(d.lab.User.Provider() + block)
	d.lab.Proxy.Refuse()
	d.with(allowLab).fails("destroy", "The teardown cannot see what remains", "terraform state rm")
	must(t, d.lab.Proxy.Restore())
	says(t, d.with(allowLab).destroy(), "Service default/web", "1 destroyed")
}

func TestTeardownCommand(t *testing.T) {
	t.Parallel()
	d := newDoomed(t, false, "", controllers.LoadBalancers, controllers.Karpenter)
	d.add(everyLoadBalancer, 4)
	must(t, d.set.AddNode(t.Context(), "general", "made-1"))
	cli := byKubeconfig(t, d.lab.User)
	for _, step := range []struct {
		args   []string
		status int
		says   []string
	}{
		{[]string{"--keep", "svc/default/classes"}, 1, []string{"Service default/classic", "classes in keep is spelt right", "Add --yes"}},
		{[]string{"--yes", "--keep", "default/classic", "-o", "json"}, 0, []string{`"ending": "opened"`, `"note": "named in keep"`}},
		{[]string{"--yes"}, 0, []string{"Done: Service default/classic"}},
		{nil, 0, []string{"Cluster: " + d.lab.Endpoint, "Nothing is left."}},
	} {
		output, status := cli.run(append([]string{"teardown"}, step.args...)...)
		if says(t, string(output), step.says...); status != step.status {
			t.Errorf("%v ended with %d, want %d", step.args, status, step.status)
		}
		if step.status == 1 {
			d.wroteNothing()
		}
	}
	if calls := d.lab.AWS.Calls(); len(calls) > 0 {
		t.Errorf("AWS was called: %v", calls)
	}
}

func TestTeardownListsWhatAGoneClusterLeft(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true, Uncreated: true})
	name, subnet := "old-"+strings.ToLower(rand.Text()[:8]), l.VPC.PrivateSubnets[0]
	b := cloud.LoadBalancer{VPC: l.VPC.ID, Subnets: l.VPC.PrivateSubnets, Tags: map[string]string{
		"elbv2.k8s.aws/cluster": name, "ingress.k8s.aws/stack": "shop/web",
	}}
	must(t, b.Create(ctx))
	nodes, err := l.VPC.NewSecurityGroup(ctx, "nodes")
	must(t, err)
	must(t, cloud.Authorize(ctx, cloud.Ingress{From: b.SecurityGroup, To: nodes, Protocol: "tcp", Port: 8080}))
	worker := cloud.Worker{Cluster: name, Subnet: subnet, RoleARN: l.RoleARN, Image: "node"}
	ofNodeGroup, err := cloud.NewWorker(ctx, worker)
	must(t, err)
	worker.Tags = map[string]string{controllers.PoolLabel: "general"}
	instance, err := cloud.NewWorker(ctx, worker)
	must(t, err)
	podInterface := func(instance string) string {
		tags := map[string]string{"node.k8s.amazonaws.com/instance_id": instance, "cluster.k8s.amazonaws.com/name": name}
		made, err := cloud.EC2().CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
			SubnetId: &subnet, Description: new("aws-K8S-" + instance),
			TagSpecifications: cloud.Tagged(ec2types.ResourceTypeNetworkInterface, tags),
		})
		must(t, err)
		return *made.NetworkInterface.NetworkInterfaceId
	}
	abandoned, beingAttached := podInterface("i-0123456789abcdef0"), podInterface(ofNodeGroup)
	volume, err := cloud.EC2().CreateVolume(ctx, &ec2.CreateVolumeInput{
		AvailabilityZone: new("us-east-1a"), Size: new(int32(1)),
		TagSpecifications: cloud.Tagged(ec2types.ResourceTypeVolume, map[string]string{
			"CSIVolumeName": "pvc-1", "KubernetesCluster": name,
		}),
	})
	must(t, err)
	_, err = cloud.Logs().CreateLogGroup(ctx, &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new("/aws/eks/" + name + "/cluster")})
	must(t, err)

	who := documentedFor(t, "teardown").identity(t, l, "sweeper")
	cli := commandLine{t: t, connection: []string{"--cluster-name", name}, env: who.AWSEnv()}
	output, status := cli.run("teardown", "--vpc-id", l.VPC.ID)
	inOrder := phrase("terminate-instances", instance, b.ARN, b.TargetGroup, abandoned, "revoke-security-group-ingress", nodes,
		"delete-security-group", b.SecurityGroup, *volume.VolumeId+": not confirmed", "delete-log-group")
	if status != 1 || !inOrder.Match(output) || strings.Count(string(output), "not confirmed") != 1 {
		t.Errorf("status %d, and:\n%s", status, output)
	}
	neverSays(t, string(output), ofNodeGroup, beingAttached)
	output, _ = cli.run("teardown", "--yes")
	says(t, string(output), "load balancer "+b.Name+" (of shop/web): not confirmed, since the cluster's VPC is not known")

	l.AWS.Deny(who.AWS.Principal, "elasticloadbalancing:*", "ec2:*", "logs:*")
	output, status = cli.run("teardown")
	if says(t, string(output), "Not proved: that AWS holds nothing else"); status != 3 {
		t.Errorf("status %d with every call denied", status)
	}
}

func TestWaitForAbsent(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	d := newDoomed(t, false, "", controllers.LoadBalancers)
	d.add(publicIngress, 1)
	gate := func(kind, more string) {
		d.configure(d.lab.User.Provider() + fmt.Sprintf(`resource "preflight_gate" "this" {
  checks     = ["api"]
  timeout    = "6s"
  fail_after = "1s"
  stable_for = "0s"
  wait_for {
    api_version = "networking.k8s.io/v1"
    kind        = %q
    absent      = true
    %s
  }
  wait_for {
    api_version = "example.com/v1"
    kind        = "NeverInstalled"
    absent      = true
  }
}`, kind, more))
	}
	gate("Ingress", `condition = "Ready"`)
	d.fails("plan", "cannot be specified when")
	gate("Ingresses", "")
	d.fails("apply", "has the kind Ingress")
	gate("Ingress", "")
	d.fails("apply", "is not gone [condition_not_met]", "shop: it has not been deleted")

	d.scale(controllers.LoadBalancers, 0)
	must(t, d.lab.Client.NetworkingV1().Ingresses("default").Delete(ctx, "shop", metav1.DeleteOptions{}))
	d.fails("apply", "Ingress default/shop has been deleted and does not go away [deletion_blocked]", "is scaled to zero", "(fail_after)")
	d.protectIngress(true)
	d.scale(controllers.LoadBalancers, 1)
	must(t, d.lab.AwaitEvent(ctx, "default", "shop", "deletion_protection"))
	output, _ := byKubeconfig(t, d.lab.User).run("diagnose", "--checks=workloads", "--wait-for",
		"api_version=networking.k8s.io/v1,kind=Ingress,absent=true")
	says(t, string(output), "does not delete the load balancer of Ingress default/shop", "deletion_protection.enabled=false")
	d.protectIngress(false)
	d.apply()
	if output, status := byKubeconfig(t, d.lab.User).run("wait", "ing/shop", "--for=delete", "--checks=api",
		"--stable-for=0s"); status != 0 {
		t.Errorf("status %d:\n%s", status, output)
	}
}

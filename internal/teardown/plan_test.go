package teardown

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/model"
)

// stockOf takes a line for each object: its kind, NAMESPACE/NAME or its name, and the members of its metadata and then the rest as YAML.
func stockOf(t *testing.T, lines ...string) *stock {
	t.Helper()
	s := &stock{objects: map[*kind][]object{}}
	for _, line := range lines {
		words := strings.SplitN(line+" ", " ", 3)
		k := allKinds[slices.IndexFunc(allKinds, func(k *kind) bool { return k.name == words[0] })]
		o := object{&unstructured.Unstructured{}, k}
		data, err := yaml.YAMLToJSON([]byte("{" + words[2] + "}"))
		if err == nil {
			err = json.Unmarshal(data, &o.Object)
		}
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		namespace, name, ok := strings.Cut(words[1], "/")
		if !ok {
			namespace, name = "", namespace
		}
		o.SetNamespace(namespace)
		o.SetName(name)
		s.objects[k] = append(s.objects[k], o)
	}
	return s
}

func spell(steps []step) string {
	verbs := map[action]string{remove: "delete", orphan: "orphan", patch: "patch", await: "await"}
	var words []string
	for _, s := range steps {
		words = append(words, verbs[s.action]+" "+s.ref().String())
	}
	return strings.Join(words, ", ")
}

const (
	balanced     = "Service a/web spec: {type: LoadBalancer}"
	ofGeneral    = "metadata: {labels: {karpenter.sh/nodepool: general}}"
	usesData     = "spec: {nodeName: one, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"
	claimOfDisk  = "PersistentVolumeClaim a/data spec: {volumeName: disk}"
	syncingAlone = "spec: {syncPolicy: {automated: {}}"
)

func disk(policy, phase string) string {
	return fmt.Sprintf("PersistentVolume disk spec: {persistentVolumeReclaimPolicy: %s, csi: {volumeHandle: vol-1}, "+
		"claimRef: {namespace: a, name: data}}, status: {phase: %s}", policy, phase)
}

var planCases = []struct {
	name    string
	scope   Scope
	objects []string
	want    string
}{
	{"what has no load balancer", Scope{}, []string{
		"Service a/web spec: {type: NodePort}", "Ingress a/web spec: {ingressClassName: nginx}", "Gateway a/waypoint",
		"HTTPRoute a/r spec: {parentRefs: [{name: waypoint}]}", "Kustomization a/flux",
	}, ""},
	{"a load balancer for a Service of another type", Scope{},
		[]string{"Service a/web metadata: {finalizers: [service.k8s.aws/resources]}, spec: {type: NodePort}"}, "delete Service a/web"},
	{"an Ingress that its controller has not got to", Scope{}, []string{
		"IngressClass auto spec: {controller: eks.amazonaws.com/alb}", "Ingress a/new spec: {ingressClassName: auto}",
		"Ingress a/old metadata: {annotations: {kubernetes.io/ingress.class: alb}}",
	}, "delete Ingress a/new, delete Ingress a/old"},
	{"a Gateway that has a Service", Scope{}, []string{
		"Gateway a/edge", "Service a/edge metadata: {ownerReferences: [{kind: Gateway, name: edge}]}, spec: {type: LoadBalancer}",
		"HTTPRoute b/r spec: {parentRefs: [{namespace: a, name: edge}]}", "HTTPRoute b/other spec: {parentRefs: [{name: edge}]}",
	}, "delete HTTPRoute b/r, delete Gateway a/edge, await Service a/edge"},
	{"a Gateway whose Service is kept", Scope{Keep: Keep{"svc/a/edge"}}, []string{
		"Gateway a/edge", "Service a/edge metadata: {ownerReferences: [{kind: Gateway, name: edge}]}, spec: {type: LoadBalancer}",
	}, ""},
	{"GitOps for this cluster and for others", Scope{}, []string{
		balanced, "HelmRelease a/here", "HelmRelease a/there spec: {kubeConfig: {}}", "Kustomization a/off spec: {suspend: true}",
		"Application a/named " + syncingAlone + ", destination: {name: in-cluster}}", "Application a/manual spec: {syncPolicy: {}}",
		"Application a/there " + syncingAlone + ", destination: {server: 'https://other'}}",
		"Application a/direct " + syncingAlone + ", destination: {server: 'https://this/'}}",
	}, "patch HelmRelease a/here, patch Application a/named, patch Application a/direct, delete Service a/web"},

	{"a volume without the permission", Scope{}, []string{disk("Delete", "Bound"), claimOfDisk, "Pod a/p " + usesData}, ""},
	{"a volume that has lost its claim", Scope{}, []string{disk("Delete", "Released")}, "await PersistentVolume disk"},
	{"a retained volume", Scope{Volumes: true}, []string{disk("Retain", "Bound"), claimOfDisk, "Pod a/p " + usesData}, ""},
	{"a volume that is kept by its id", Scope{Volumes: true, Keep: Keep{"vol-1"}}, []string{disk("Delete", "Bound"), claimOfDisk}, ""},
	{"a later claim of the same name", Scope{Volumes: true},
		[]string{disk("Delete", "Bound"), "PersistentVolumeClaim a/data spec: {volumeName: other}", "Pod a/p " + usesData},
		"await PersistentVolume disk"},
	{"a Deployment's volume", Scope{Volumes: true}, []string{
		disk("Delete", "Bound"), claimOfDisk, "Deployment a/db spec: {replicas: 1}", "Deployment a/web spec: {replicas: 1}",
		"Pod a/p metadata: {labels: {pod-template-hash: h}, ownerReferences: [{kind: ReplicaSet, name: db-h, controller: true}]}, " +
			usesData,
	}, "patch Deployment a/db, await PersistentVolume disk, delete PersistentVolumeClaim a/data, delete Pod a/p"},

	{"Auto Mode", Scope{}, []string{
		"NodePool system spec: {template: {spec: {nodeClassRef: {group: eks.amazonaws.com}}}}",
		"NodeClaim n spec: {nodeClassRef: {group: eks.amazonaws.com}}",
	}, ""},
	{"Karpenter on a node of its own making", Scope{}, []string{
		"NodePool general", "NodeClaim own " + ofGeneral + ", status: {nodeName: one}", "NodeClaim other " + ofGeneral, "EC2NodeClass c",
		"Pod a/k metadata: {labels: {app.kubernetes.io/name: karpenter}}, spec: {nodeName: one}", balanced,
	}, "delete Service a/web, orphan NodePool general, delete NodeClaim other, delete NodeClaim own, delete EC2NodeClass c"},
	{"a kept node, whose pool would take it along", Scope{Keep: Keep{"NodeClaim n"}}, []string{
		"NodePool general spec: {template: {spec: {nodeClassRef: {name: c}}}}", "NodeClaim n " + ofGeneral, "EC2NodeClass c",
		"EC2NodeClass d",
	}, "delete EC2NodeClass d"},
}

func TestPlan(t *testing.T) {
	for _, c := range planCases {
		if got := spell(newPlan(stockOf(t, c.objects...), c.scope, "https://this").steps); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNothingThatIsKeptIsWrittenAndNoDataGoesUnasked(t *testing.T) {
	random, written := rand.New(rand.NewPCG(23, 1)), 0
	for range 500 {
		lines := slices.Concat(planCases[random.IntN(len(planCases))].objects, planCases[random.IntN(len(planCases))].objects)
		kept := strings.Join(strings.Fields(lines[random.IntN(len(lines))])[:2], " ")
		scope := Scope{Keep: Keep{kept}, Volumes: random.IntN(2) == 0}
		for _, s := range newPlan(stockOf(t, lines...), scope, "").steps {
			written++
			touchesData := slices.Contains([]*kind{claims, pods, deployments, statefulSets}, s.kind)
			if s.ref().String() == kept || (touchesData && !scope.Volumes) || (s.kind == volumes && s.action != await) {
				t.Fatalf("with %+v, the plan of %q has %s", scope, lines, spell([]step{s}))
			}
		}
	}
	if written == 0 {
		t.Error("no plan had a step")
	}
}

func TestKeep(t *testing.T) {
	web := model.Ref{Namespace: "shop", Name: "web"}
	for pattern, want := range map[string]bool{
		"Service/shop/web": true, "svc/shop/*": true, "services/*/web": true, "shop/web": true, "Service shop/web": true, "web": true,
		"service/web": true, "ingress/shop/web": false, "other/web": false, "shop/we": false, "service/other/web": false,
	} {
		if err := ValidateKeep(pattern); err != nil || (Keep{pattern}).object(services, web) != want {
			t.Errorf("%s: want %t (%v)", pattern, want, err)
		}
	}
	for _, pattern := range []string{"", "a//b", "a/b/c/d", "shop/"} {
		if ValidateKeep(pattern) == nil {
			t.Errorf("%q is taken", pattern)
		}
	}
}

func TestOnlyABlockerThatLastsEndsATeardown(t *testing.T) {
	start := time.Unix(0, 0)
	c := newClock(time.Minute, start)
	for _, look := range []struct {
		second   int
		blockers []string
		want     bool
	}{
		{15, []string{"3 pods"}, false}, {45, []string{"3 pods"}, false}, {60, []string{"2 pods"}, false}, {75, nil, false},
		{90, []string{"2 pods"}, false}, {134, []string{"2 pods"}, false}, {135, []string{"2 pods"}, true},
	} {
		if got := c.hasLasted(start.Add(time.Duration(look.second)*time.Second), look.blockers); got != look.want {
			t.Errorf("at %d s: %t", look.second, got)
		}
	}
}

func TestAPermissionIsForAWholeName(t *testing.T) {
	t.Setenv(AllowVariable, "test, prod-2,*,")
	for name, want := range map[string]bool{"test": true, "prod-2": true, "prod": false, "": false} {
		if NamedIn(AllowVariable, name) != want {
			t.Errorf("%q: want %t", name, want)
		}
	}
}

package snapshot_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/snapshot"
)

const (
	leakyMeta = `metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2, eks.amazonaws.com/compute-type: ec2},
		managedFields: [{manager: hunter2, fieldsV1: {"f:hunter2": {}}}]}`
	leakyContainer = `{name: a, image: b, command: [sh, -c, hunter2], args: [--conf, password=hunter2, -conf, /etc/coredns/Corefile, --token, hunter2], workingDir: hunter2,
		env: [{name: A, value: hunter2}], lifecycle: {postStart: {exec: {command: [hunter2]}}}, startupProbe: {exec: {command: [hunter2]}}, livenessProbe: {exec: {command: [hunter2]}},
		readinessProbe: {httpGet: {path: "/ready?key=hunter2", port: 8181, httpHeaders: [{name: Authorization, value: hunter2}]}}}`
	leakySpec = `spec: {containers: [` + leakyContainer + `], initContainers: [` + leakyContainer + `], ephemeralContainers: [` + leakyContainer + `],
		volumes: [{name: a, csi: {driver: a, volumeAttributes: {key: hunter2}}}, {name: b, gitRepo: {repository: hunter2}}]}`
	leakyTemplate = `spec: {template: {` + leakyMeta + `, ` + leakySpec + `}}`
	leakyWebhooks = `webhooks: [{name: a, clientConfig: {url: "https://hook.example/hunter2"}}]`
)

func TestTrimLeavesNoPlaceForACredential(t *testing.T) {
	for object, text := range map[metav1.Object]string{
		&corev1.Pod{}: leakySpec + `, status: {message: token=hunter2, containerStatuses: [{name: a, state: {waiting: {message: token=hunter2}},
			lastState: {terminated: {message: "hunter2\npassword: hunter2"}}}]}`,
		&appsv1.Deployment{}:  leakyTemplate + `, status: {conditions: [{message: hunter2}]}`,
		&appsv1.ReplicaSet{}:  leakyTemplate + `, status: {conditions: [{message: secret=hunter2}]}`,
		&appsv1.StatefulSet{}: leakyTemplate,
		&appsv1.DaemonSet{}:   leakyTemplate,
		&batchv1.Job{}:        leakyTemplate,
		&corev1.Service{}:     `spec: {}`,
		&corev1.Event{}:       `message: "cannot pull https://me:hunter2@registry.example"`,
		&corev1.ConfigMap{}:   `data: {settings: hunter2, mapRoles: hunter2, Corefile: "etcd { credentials root hunter2 }"}`,
		&snapshot.Resource{}:  `spec: {other: hunter2}, status: {conditions: [{message: token=hunter2}]}`,

		&certificatesv1.CertificateSigningRequest{}:   `spec: {username: "system:bootstrap:hunter2", extra: {a: [hunter2]}}`,
		&admissionv1.ValidatingWebhookConfiguration{}: leakyWebhooks,
		&admissionv1.MutatingWebhookConfiguration{}:   leakyWebhooks,
	} {
		if err := yaml.Unmarshal([]byte("{"+leakyMeta+", "+strings.ReplaceAll(text, "\t", " ")+"}"), object); err != nil {
			t.Fatalf("%T: %v", object, err)
		}
		snapshot.Trim(object)
		once, _ := json.Marshal(object)
		if strings.Contains(string(once), "hunter2") || !strings.Contains(string(once), `compute-type":"ec2"`) {
			t.Errorf("%T: %s", object, once)
		}
		snapshot.Trim(object)
		twice, _ := json.Marshal(object)
		if diff := cmp.Diff(string(once), string(twice)); diff != "" {
			t.Errorf("%T changes when it is trimmed again: %s", object, diff)
		}
	}
}

func TestTrimKeepsWhoPlacesADeployment(t *testing.T) {
	d := &appsv1.Deployment{}
	text := `metadata: {name: a, namespace: kube-system, managedFields: [{manager: eks, fieldsV1: {"f:annotations": {"f:eks.amazonaws.com/compute-type": {}}}}, {manager: kubectl, fieldsV1: {"f:replicas": {}}}]}`
	if err := yaml.Unmarshal([]byte(text), d); err != nil {
		t.Fatal(err)
	}
	snapshot.Trim(d)
	s := &snapshot.Snapshot{Deployments: snapshot.List[appsv1.Deployment]{Items: []*appsv1.Deployment{d}}}
	if w := snapshot.NewView(s, snapshot.Scope{}).Workloads[0]; !w.PlacedBy("eks") || w.PlacedBy("kubectl") {
		t.Errorf("the managers are %+v", d.ManagedFields)
	}
}

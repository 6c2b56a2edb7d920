package probe

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"terraform-provider-preflight/internal/clientset/clientsettest"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// probeCluster is an API server on which a Job's pod is there at once, and answers every query with NXDOMAIN.
type probeCluster struct {
	input.Kubernetes
	// forbidden is the message with which the Job is refused, if it is.
	forbidden string
	state     corev1.ContainerState
	log       string
}

func (c probeCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply := func(code int, object any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(object)
	}
	refuse := func(code int, reason metav1.StatusReason, message string) {
		kind := metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		reply(code, metav1.Status{TypeMeta: kind, Status: metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message})
	}
	switch {
	case r.Method == http.MethodPost && c.forbidden != "":
		refuse(http.StatusForbidden, metav1.StatusReasonForbidden, c.forbidden)
	case r.Method == http.MethodPost:
		reply(http.StatusCreated, batchv1.Job{})
	case strings.HasSuffix(r.URL.Path, "/pods"):
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: containerName, State: c.state}}
		reply(http.StatusOK, corev1.PodList{Items: []corev1.Pod{pod}})
	case strings.HasSuffix(r.URL.Path, "/log"):
		_, _ = w.Write([]byte(c.log))
	default:
		refuse(http.StatusNotFound, metav1.StatusReasonNotFound, "not found")
	}
}

func (probeCluster) PortForward(context.Context, model.Ref, int) (func() (net.Conn, error), error) {
	return func() (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			conn := &dns.Conn{Conn: far}
			if query, err := conn.ReadMsg(); err == nil {
				_ = conn.WriteMsg(new(dns.Msg).SetRcode(query, dns.RcodeNameError))
			}
		}()
		return near, nil
	}, nil
}

// resultsOfOnePod returns what one pod publishes. It ends the pod at its second result.
func (c probeCluster) resultsOfOnePod(t *testing.T, plan input.ProbePlan) (*run, []input.ProbeResult) {
	t.Helper()
	server := httptest.NewServer(c)
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	r := &run{
		client: clientsettest.Wrap(kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})), api: c,
		addresses: map[model.Target][]netip.AddrPort{}, reached: map[model.Target]bool{},
	}
	var results []input.ProbeResult
	r.changed = func() {
		results = append(results, *r.result.Load())
		if len(results) == 2 {
			cancel()
		}
	}
	plan.Namespace = metav1.NamespaceSystem
	r.probe.Store(&input.Probe{ProbePlan: plan})
	r.result.Store(&input.ProbeResult{})
	r.attempt(ctx)
	if len(results) == 0 {
		t.Fatal("the probe published nothing")
	}
	return r, results
}

func TestWhyAProbeDidNotRun(t *testing.T) {
	const (
		forbidden = `jobs.batch is forbidden: User "me" cannot create resource "jobs" in API group "batch" in the namespace "kube-system"`
		warden    = forbidden + `: GKE Warden authz [denied by managed-namespaces-limitation]: the namespace "kube-system" is managed ` +
			`and the request's verb "create" is denied`
		noPlugin = "/etc/probe/Corefile:2 - Error during parsing: Unknown directive 'whoami'"
	)
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
	for name, test := range map[string]struct {
		cluster probeCluster
		reason  input.NotRunReason
		message string
	}{
		"a missing permission": {probeCluster{forbidden: forbidden}, input.ProbeForbidden, "create jobs.batch in kube-system"},
		"a managed namespace":  {probeCluster{forbidden: warden}, input.ProbeRefused, warden},
		"a missing plugin": {
			probeCluster{state: exited, log: "maxprocs: Leaving GOMAXPROCS=2\n" + noPlugin + "\n"}, input.ProbeCrashed, noPlugin,
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, results := test.cluster.resultsOfOnePod(t, input.ProbePlan{})
			if results[0].NotRun != test.reason || results[0].Message != test.message {
				t.Errorf("got %+v", results[0])
			}
		})
	}
}

func TestAPodThatHasReachedATargetIsNotKept(t *testing.T) {
	address := netip.MustParseAddrPort("192.0.2.1:5432")
	cluster := probeCluster{state: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, log: transferFailed + "EOF"}
	failingPath := []input.DNSPath{{Address: netip.MustParseAddrPort("192.0.2.53:53"), Protocol: corev1.ProtocolUDP}}

	withTarget := input.ProbePlan{Paths: failingPath, Targets: []model.Target{{Host: address.Addr().String(), Port: address.Port()}}}
	r, results := cluster.resultsOfOnePod(t, withTarget)
	if len(results) != 1 || !results[0].Tested() {
		t.Errorf("a pod that dials a target gave %+v, want one result", results)
	}
	if next := r.dials(withTarget); len(next[0]) > 0 {
		t.Errorf("the next pod dials %v", next)
	}

	_, results = cluster.resultsOfOnePod(t, input.ProbePlan{Paths: failingPath, API: address})
	if len(results) != 2 || !results[1].Tested() {
		t.Errorf("a pod that dials only the API server gave %+v, want it to test again", results)
	}
}

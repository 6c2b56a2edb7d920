package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model/condition"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

type ran struct {
	status         int
	stdout, stderr string
}

func run(ctx context.Context, stdin string, args ...string) ran {
	var stdout, stderr bytes.Buffer
	p := Program{Name: "preflight", Version: "1.2.3", Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr}
	status := p.Run(ctx, args)
	return ran{status, stdout.String(), stderr.String()}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func saved(t *testing.T, c *st.Cluster) string {
	t.Helper()
	var file bytes.Buffer
	if err := c.Build().Encode(&file); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func refusedCluster() *st.Cluster {
	c := st.Kubeadm()
	c.Add("Deployment", st.System, "web", 1).Refuse("no PriorityClass with name high was found")
	return c
}

func TestCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	// No command may fall back to the developer's own cluster.
	t.Setenv("KUBECONFIG", write(t, "kubeconfig", ""))
	absent := st.EKS()
	absent.API.Error = input.ClusterAbsent
	write(t, "healthy", saved(t, st.Kubeadm()))
	write(t, "broken", saved(t, refusedCluster()))
	write(t, "absent", saved(t, absent))
	write(t, "cut", saved(t, st.Kubeadm())[:500])
	write(t, "node", "apiVersion: v1\nkind: Node\nmetadata: {name: a}\nstatus: {conditions: [{type: Ready, status: 'True'}]}\n")
	write(t, "table", "NAME      READY   STATUS    RESTARTS   AGE\ncoredns   1/1     Running   0          1d\n")

	// says is in standard error for the status 2, and else in standard output.
	for _, c := range []struct {
		line   string
		status int
		says   string
	}{
		{"", 2, "Available Commands"},
		{"--help", 0, "0 healthy, 1 unhealthy, 2 bad usage or input, 3 unknown"},
		{"wait --help", 0, "--fail-after"},
		{"version", 0, "terraform-provider-preflight 1.2.3"},
		{"--version", 0, "1.2.3"},
		{"diagnos", 2, "diagnose"},
		{"diagnose healthy", 2, `"healthy"`},
		{"diagnose --form healthy", 2, "see preflight diagnose --help"},

		{"diagnose --from healthy", 0, "Status: healthy\nChecks: api pass, nodes pass, dns pass, network skipped, fargate skipped"},
		{"diagnose --from broken", 1, "[priority_class_missing]"},
		{"diagnose --from absent", 1, "Status: absent"},
		{"diagnose --from node", 3, "Pods of kube-system not in the input"},
		{"diagnose --from node --checks nodes", 0, "nodes pass"},
		{"diagnose --from broken -o json", 1, "\"root_causes\": [\n    \"priority_class_missing\"\n  ]"},
		{"diagnose --from broken -o junit", 1, `type="priority_class_missing"`},
		{"diagnose --from broken --ignore priority_*:web", 0, "Warning (ignored)"},
		{"diagnose --from broken -n default", 0, "Status: healthy"},
		{"diagnose --from healthy --min-nodes 2 --node-selector pool=gpu", 1, "[too_few_nodes]"},
		{"diagnose --from healthy --can-i verb=delete,resource=pods,service_account=kube-system/coredns", 1, "may not delete pods"},
		{"diagnose --from healthy --resolve db.example", 3, "db.example"},
		{"diagnose --from node --checks nodes --wait-for api_version=v1,kind=Node,condition=Ready,min_count=2", 1, "1 of the 2 wanted"},

		{"diagnose --from nowhere", 2, "nowhere"},
		{"diagnose --from cut", 2, "cut"},
		{"diagnose --from table", 2, "-o json"},
		{"diagnose --from=", 2, "--from must not be empty"},
		{"diagnose --from healthy --context a", 2, "context"},
		{"diagnose --from healthy -o svg", 2, "one of text, json, junit"},
		{"diagnose --from healthy --checks dsn", 2, `--checks: "dsn"`},
		{"diagnose --from healthy --ignore dns_mising", 2, "--ignore"},
		{"diagnose --from healthy -n Shop", 2, "--namespaces"},
		{"diagnose --from healthy --min-nodes -1", 2, "--min-nodes"},
		{"diagnose --from healthy --node-selector a=(", 2, "--node-selector"},
		{"diagnose --from healthy --wait-for api_version=v1,kind=Pod,expression=1+", 2, "--wait-for: expression: not valid CEL"},
		{"diagnose --from healthy --wait-for kind=Pod,title=a", 2, `"title=a"`},
		{"diagnose --from healthy --can-i verb=get", 2, "verb and resource are required"},
		{"diagnose --from healthy --probe", 2, "--probe needs a cluster"},
		{"diagnose --from healthy --probe-targets db:5432", 2, "--probe needs a cluster"},
		{"diagnose --from healthy --probe=false --probe-targets db:5432", 0, "network skipped"},
		{"wait --probe-targets https://db", 2, "--probe-targets"},
		{"wait --probe-namespace Shop", 2, "--probe-namespace"},
		{"wait --probe-group-by a/b/c", 2, "--probe-group-by"},
		{"wait --probe-image=", 2, "--probe-image"},
		{"diagnose --from healthy --dry-run nowhere", 2, "--dry-run: open nowhere"},
		{"diagnose --from healthy --dry-run table", 2, "--dry-run: read table"},
		{"diagnose --from healthy --dry-run node", 3, "the dry run of Node a"},
		{"diagnose --kubeconfig nowhere", 2, "nowhere"},
		{"wait --timeout 0s", 2, "--timeout"},
		{"wait --timeout 10s --stable-for 11s", 2, "--stable-for (11s) is longer than --timeout (10s)"},
		{"wait web", 2, `"web" is not TYPE/NAME`},
		{"wait widget/web", 2, "--wait-for"},
		{"wait deploy/web -n a,b", 2, "needs one namespace"},
		{"wait deploy/web --for create", 2, "--for takes condition=TYPE"},
		{"diagnose --from broken -A", 1, "[priority_class_missing]"},
		{"diagnose --from broken --namespace default", 0, "Status: healthy"},
		{"diagnose --from broken -A -n default", 2, "all-namespaces"},
		{"repair --compute-type Fargate", 2, "neither fargate nor ec2"},
		{"explain", 0, "dns        coredns_loop\n"},
		{"explain [coredns_loop]", 0, "coredns_loop (check: dns)\n\n  Meaning: "},
		{"explain coredns_lop", 2, "the nearest is coredns_loop"},
		{
			"snapshot --from healthy --timeout 1m --stable-for 1s --fail-after 1s --retry-stalled --probe --probe-targets db:1", 0,
			`"kind":"Snapshot"`,
		},

		{"snapshot --from healthy", 0, `"kind":"Snapshot"`},
		{"snapshot --from node", 3, `"kind":"Snapshot"`},
		{"timeline --from broken", 0, "web-rev2"},
		{"timeline --from broken -o json", 0, `"longest_stall_seconds": 240`},
		{"timeline --from broken -o svg", 0, "<svg"},
		{"timeline --from broken -o junit", 0, `time="240"`},
		{"timeline --from node", 2, "vents"},
	} {
		got := run(t.Context(), "", strings.Fields(c.line)...)
		text := got.stdout
		if c.status == exitUsage {
			text = got.stderr
		}
		if got.status != c.status || !strings.Contains(text, c.says) || c.status == exitUsage && got.stdout != "" {
			t.Errorf("%s: want %d and %q, got %.600v", c.line, c.status, c.says, got)
		}
	}
}

func TestASnapshotOfFilesGivesTheirDiagnosis(t *testing.T) {
	objects, err := json.Marshal(st.Objects(refusedCluster().Settle()))
	if err != nil {
		t.Fatal(err)
	}
	file := run(t.Context(), string(objects), "snapshot", "--from", "-").stdout
	for _, command := range []string{"diagnose", "timeline"} {
		want := run(t.Context(), string(objects), command, "--from", "-")
		if got := run(t.Context(), file, command, "--from", "-"); got != want || !strings.Contains(got.stdout, "priority_class_missing") {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}

func TestWaitInAPipe(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	kubeconfig := write(t, filepath.Join(t.TempDir(), "kubeconfig"),
		"{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: '"+server.URL+"'}}]}")

	got := run(t.Context(), "", "wait", "--kubeconfig", kubeconfig, "--timeout", "200ms", "-o", "json")
	var result struct{ Status, Ending string }
	if err := json.Unmarshal([]byte(got.stdout), &result); err != nil || got.status != exitUnknown || result.Status != "unknown" ||
		result.Ending != "timeout" {
		t.Errorf("%v: %v", err, got)
	}
	if !regexp.MustCompile(`^\[\w+\] Waiting: The API server is not ready \[api_not_ready\]\n$`).MatchString(got.stderr) {
		t.Errorf("the progress is %q", got.stderr)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := run(ctx, "", "wait", "--kubeconfig", kubeconfig); got != (ran{exitInterrupted, "", "Interrupted.\n"}) {
		t.Errorf("when interrupted: %v", got)
	}
}

func TestProgressOnATerminal(t *testing.T) {
	var screen bytes.Buffer
	p := &progress{w: &screen, start: time.Now(), width: func() int { return 20 }}
	p.show("a message that would wrap\x1b[2J")
	p.stop()
	frames := strings.Split(screen.String(), clearLine)
	if live, last := frames[1],
		frames[len(frames)-1]; len([]rune(live)) != 19 || !strings.HasSuffix(last, `] a message that would wrap\x1b[2J`+"\n") {
		t.Errorf("the frames are %q", frames)
	}
}

func TestWaitForValuesMayHoldCommas(t *testing.T) {
	for text, want := range map[string]condition.Spec{
		"api-version=v1,kind=Pod,label_selector=app in (a,b),tier=web,min_count=2": {
			APIVersion: "v1", Kind: "Pod", LabelSelector: "app in (a,b),tier=web", MinCount: 2,
		},
		"expression=object.kind in ['a','b'],kind=Pod,api_version=v1": {
			APIVersion: "v1", Kind: "Pod", Expression: "object.kind in ['a','b']",
		},
		"api_version=v1,kind=Node,condition=DiskPressure=False": {APIVersion: "v1", Kind: "Node", Condition: "DiskPressure=False"},
	} {
		got, err := parseWaitFor(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", text, err, diff)
		}
	}
}

func TestObjectsAreNamedAsInKubectl(t *testing.T) {
	for _, c := range []struct {
		arg, wanted, namespace string
		want                   condition.Spec
	}{
		{"deployment/web", "", "", condition.Spec{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "context", Name: "web"}},
		{"Deployments.apps/web", "", "*", condition.Spec{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}},
		{
			"job/once", "condition=Failed", "shop", condition.Spec{
				APIVersion: "batch/v1", Kind: "Job", Namespace: "shop", Name: "once", Condition: "Failed",
			},
		},
		{
			"crd/a.b.test", "", "shop", condition.Spec{
				APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "a.b.test",
			},
		},
	} {
		got, err := parseObjects([]string{c.arg}, c.wanted, strings.Fields(c.namespace), func() string { return "context" })
		if err != nil || len(got) != 1 || got[0] != c.want {
			t.Errorf("%s: got %+v, %v", c.arg, got, err)
		}
	}
}

func TestColorChangesOnlyLabels(t *testing.T) {
	plain := run(t.Context(), saved(t, refusedCluster()), "diagnose", "--from", "-").stdout
	painted := colored(plain)
	if !strings.Contains(painted, "\x1b[1;31mError:\x1b[0m ") || regexp.MustCompile("\x1b[^m]*m").ReplaceAllString(painted, "") != plain {
		t.Errorf("%q became %q", plain, painted)
	}
}

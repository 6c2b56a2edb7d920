package input

import (
	"bytes"
	"context"
	"net/url"
	"path"
	"strconv"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/coredns"
	"terraform-provider-preflight/internal/model/logtail"
)

const (
	// logLines is high because an unready CoreDNS logs a line for every probe.
	logLines = 2000
	logBytes = 4 << 20
	// KubeletTimeout is short, because what goes through a kubelet only supports a verdict.
	KubeletTimeout = 4 * time.Second
)

const forLogs = "What CoreDNS, containers that fail, and pods that have an IAM role say."

var logRules = []rbacv1.PolicyRule{allow("", "pods/log", "get")}

// LogRequest names the log of a container. It is read again when any field changes.
type LogRequest struct {
	Pod             model.Ref
	UID             types.UID
	Container       string
	Restarts        int32
	Ready, Previous bool
	// ConfigVersion is the Corefile's: a reload logs its failure without any change to the pod.
	ConfigVersion string
}

// DNSLogs are of running containers, and DNSCrashLogs of those that ended last.
// Only the faults that they show are kept.
var (
	DNSLogs = declareLog("logs.*", func(r LogRequest, log coredns.Log) bool { return !r.Ready || log.Fault != "" || log.ConfigError != "" })

	DNSCrashLogs = declareLog("crashLogs.*", nil)
)

func declareLog(key string, poll func(LogRequest, coredns.Log) bool) *Lookup[LogRequest, coredns.Log] {
	return declare(Lookup[LogRequest, coredns.Log]{
		Info: Info{
			Key: key, Purpose: forLogs, Rules: logRules,
		},
		name: func(r LogRequest) string { return r.Pod.String() },
		poll: poll,
		read: func(ctx context.Context, c Clients, r LogRequest) Fact[coredns.Log] {
			return convert(readLog(ctx, c, r, coredns.RetryWindow), coredns.ReadLog)
		},
	})
}

// ContainerLogs are the telling lines of containers that fail.
var ContainerLogs = declare(Lookup[LogRequest, logtail.Excerpt]{
	Info:    Info{Key: "containerLogs.*", Since: SecondRelease, Purpose: forLogs, Rules: logRules},
	Polling: Polling{MinInterval: 30 * time.Second},
	name:    ContainerName,
	poll:    func(r LogRequest, _ logtail.Excerpt) bool { return !r.Previous },
	read: func(ctx context.Context, c Clients, r LogRequest) Fact[logtail.Excerpt] {
		return convert(readLog(ctx, c, r, 0), logtail.Read)
	},
})

// AWSFailureWindow outlasts the 1,000 s that a controller may wait between two tries.
const AWSFailureWindow = 20 * time.Minute

// AWSFailures are what ready containers that have an IAM role say of their credentials. No other line is kept.
var AWSFailures = declare(Lookup[LogRequest, logtail.AWSFailure]{
	Info: Info{
		Key: "awsFailures.*", Since: SecondRelease, Purpose: forLogs, Rules: logRules,
		Proves: "that ready pods with an IAM role get its credentials",
	},
	name: ContainerName,
	poll: func(_ LogRequest, failure logtail.AWSFailure) bool { return failure.Kind != "" },
	read: func(ctx context.Context, c Clients, r LogRequest) Fact[logtail.AWSFailure] {
		return convert(readLog(ctx, c, r, AWSFailureWindow), func(log string) logtail.AWSFailure { return logtail.Read(log).AWS })
	},
})

// ContainerName is the name of a request for ContainerLogs or AWSFailures.
func ContainerName(r LogRequest) string { return r.Pod.Path() + "/" + r.Container }

// readLog reads only the last window of a container that is ready.
func readLog(ctx context.Context, c Clients, r LogRequest, window time.Duration) Fact[string] {
	query := url.Values{"container": {r.Container}, "timestamps": {"true"}, "limitBytes": {strconv.Itoa(logBytes)}}
	if r.Previous {
		query.Set("previous", "true")
	}
	if r.Ready {
		query.Set("sinceSeconds", strconv.Itoa(int(window.Seconds())))
	}
	for lines := logLines; ; {
		query.Set("tailLines", strconv.Itoa(lines))
		bounded, cancel := context.WithTimeout(ctx, KubeletTimeout)
		text, err := c.Kubernetes.Get(bounded, path.Join("/api/v1/namespaces", r.Pod.Namespace, "pods", r.Pod.Name, "log"), query)
		cancel()
		if err != nil || len(text) < logBytes || lines == 1 {
			return Fact[string]{SourceOf(err, "get pods/log in "+r.Pod.Namespace), string(text)}
		}
		// The kubelet counts the bytes from the first of those lines, and so has cut off the end, which says most.
		lines = max(1, min(lines, bytes.Count(text, []byte("\n")))/4)
	}
}

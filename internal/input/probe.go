package input

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"terraform-provider-preflight/internal/model"
)

// Probes are not read but run, by package probe, and their results change as they go.
var Probes = declare(Lookup[*Probe, ProbeResult]{
	Info: Info{
		Key: "probes.*", Since: SecondRelease, Privileged: true,
		Purpose: "probe. Whoever may create a Job may use any service account of its namespace, " +
			"so consider a Role in a namespace of its own.",
		Rules: []rbacv1.PolicyRule{allow("batch", "jobs", "create", "delete", "get")},
	},
	name: func(p *Probe) string { return p.Group.String() },
})

// Probe is a pod that tests traffic from one group of nodes.
type Probe struct {
	ProbePlan
	// Nodes are those that it may run on, Preferred those of them that it had better, and
	// Tolerations what they take. A change to these does not make a result stale.
	Nodes, Preferred []string
	Tolerations      []corev1.Toleration
}

// ProbePlan is all that a probe's result rests on.
type ProbePlan struct {
	Group     model.Ref
	Namespace string
	// Implicit is set if the user did not ask for the probe, which then gives up the first time that it cannot run.
	Implicit bool

	Image       string
	Command     []string
	PullSecrets []corev1.LocalObjectReference
	// User is nil where admission assigns one.
	User *int64

	// Domain is the cluster's, and Paths are the ways on which to ask for the API server's name in it.
	Domain string
	Paths  []DNSPath
	// API is the address of the API server's Service; zero if it is not known.
	API     netip.AddrPort
	Targets []model.Target
}

// DNSPath is one way from a probe to a DNS server.
type DNSPath struct {
	// Server is the DNS Service or one of its pods. It is zero, as is Address, for the pod's resolv.conf.
	Server   model.Ref       `json:"server,omitzero"`
	Address  netip.AddrPort  `json:"address,omitzero"`
	Protocol corev1.Protocol `json:"protocol"`
}

// ProbeResult is zero until a probe has tested its paths, or has been seen not to start.
type ProbeResult struct {
	// NotRun is set if the probe could not run, and Message then quotes the cluster.
	NotRun  NotRunReason `json:"obstacle,omitempty"`
	Message string       `json:"message,omitempty"`

	// Node and IP say where it ran.
	Node string     `json:"node,omitempty"`
	IP   netip.Addr `json:"ip,omitzero"`
	// Resolvers are the addresses in its resolv.conf, as far as they were seen.
	Resolvers []string `json:"resolvers,omitempty"`
	Queries   []Query  `json:"queries,omitempty"`
	// Loss is measured only if every query was answered, or if the result is Intermittent.
	Loss Loss `json:"loss,omitzero"`
	// APIDial has no address if the plan has none for it. Dials are those of the targets.
	APIDial Dial   `json:"api,omitzero"`
	Dials   []Dial `json:"dials,omitempty"`

	// Leftover is the error that kept its Job from being deleted.
	Leftover string `json:"leftover,omitempty"`
}

// Tested reports whether the probe ran.
func (r ProbeResult) Tested() bool { return len(r.Queries) > 0 }

// Intermittent reports whether the DNS Service both answered and stayed silent over one protocol, while all its pods answered.
// Where it is the pods' resolver it is asked twice, and a Service that loses a share of its queries can fail either path by chance.
func (r ProbeResult) Intermittent() bool {
	answered, silent := map[corev1.Protocol]bool{}, map[corev1.Protocol]bool{}
	for _, q := range r.Queries {
		switch {
		case q.Server.Kind == "Pod" && q.Reply != Resolved:
			return false
		case q.Server.Kind == "Service" && !slices.Contains(r.Resolvers, q.Address.Addr().String()):
			return false
		case q.Server.Kind != "Pod":
			answered[q.Protocol] = answered[q.Protocol] || q.Reply == Resolved
			silent[q.Protocol] = silent[q.Protocol] || q.Reply == NoReply
		}
	}
	return (answered[corev1.ProtocolUDP] && silent[corev1.ProtocolUDP]) || (answered[corev1.ProtocolTCP] && silent[corev1.ProtocolTCP])
}

// NotRunReason is why a probe tested nothing.
type NotRunReason string

// The reasons.
const (
	// ProbeForbidden is for the caller's own permissions. The message names the one that is missing.
	ProbeForbidden   NotRunReason = "forbidden"
	ProbeRefused     NotRunReason = "refused"
	ProbeNotSelected NotRunReason = "not selected"
	ProbeUnscheduled NotRunReason = "unscheduled"
	ProbeNotPulled   NotRunReason = "not pulled"
	ProbeNotStarted  NotRunReason = "not started"
	ProbeCrashed     NotRunReason = "crashed"
	// ProbeIsolated is set by the rules, for one whose queries a NetworkPolicy denies. The message names the policy.
	ProbeIsolated NotRunReason = "isolated"
	// ProbeUnreachable is for a request to the API server, or through it, that failed.
	ProbeUnreachable NotRunReason = "unreachable"
)

// Query is what came back on a DNSPath.
type Query struct {
	DNSPath
	Reply Reply `json:"reply"`
	// Detail is the response code, or the network's error.
	Detail string `json:"detail,omitempty"`
	// Large is the outcome of the same query in LargeQueryBytes. It is "" if that was not tried, or showed nothing.
	Large Reply `json:"large,omitempty"`
}

// LargeQueryBytes fills a packet of any MTU up to a jumbo frame's.
const LargeQueryBytes = 10_000

// Loss counts the queries to a pod's resolver over UDP, each from a port of its own, that got no reply.
type Loss struct {
	Sent int `json:"sent"`
	Lost int `json:"lost,omitempty"`
	// Steady is set if several were lost in each of several bursts.
	Steady bool `json:"steady,omitempty"`
}

// Reply is the outcome of a Query.
type Reply string

// The replies.
const (
	Resolved Reply = "resolved"
	// NotResolved is a reply that holds no address. The path works.
	NotResolved Reply = "not resolved"
	NoReply     Reply = "no reply"
	// ServerDown is no reply from a pod that gives none through a port-forward either, which says nothing of the path.
	ServerDown Reply = "server down"
)

// Dial is the outcome of a TCP connection.
type Dial struct {
	Target model.Target `json:"target,omitzero"`
	// Addresses are those that were tried. There are none if the name has none.
	Addresses []netip.AddrPort `json:"addresses,omitempty"`
	// Failure is "" if one of them took the connection.
	Failure string `json:"failure,omitempty"`
}

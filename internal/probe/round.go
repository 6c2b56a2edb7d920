package probe

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// tries are the times allowed for each try of a path. Together they outlast a lost packet,
// and the moment that kube-proxy or a policy agent takes to learn of a new pod.
var tries = []time.Duration{time.Second, 2 * time.Second, 2 * time.Second, 3 * time.Second}

// dialWindow outlasts two dials that time out, and then one that opens and gets no word.
const dialWindow = 8 * time.Second

// round is one test of all the paths of a running probe.
type round struct {
	job
	plan   input.ProbePlan
	api    input.Kubernetes
	pod    *corev1.Pod
	tunnel tunnel
	// dials are the addresses in its Corefile. One of each list must take a connection.
	dials [][]netip.AddrPort
	// silentUntil is when its log last showed that it had yet to start.
	silentUntil time.Time
}

// listenLimit is how long a container that runs may take to listen. A new pod on the same slow node would take as long.
const listenLimit = 45 * time.Second

// connect waits for CoreDNS to listen.
func (r *round) connect(ctx context.Context) error {
	started := time.Now()
	r.silentUntil = started.Add(patience)
	return poll(ctx, func(context.Context) (bool, error) {
		// Some runtimes end the whole tunnel when a connection is refused.
		var err error
		r.tunnel, err = openTunnel(ctx, r.api, model.RefOf("Pod", r.pod), port)
		if err == nil {
			err = r.ping(ctx)
		}
		if err == nil || resultOf(err).NotRun == input.ProbeForbidden {
			return true, err
		}
		waited := time.Since(started)
		if waited > patience {
			return false, r.whyNotListening(ctx, err, waited)
		}
		return false, nil
	})
}

// whyNotListening returns nil while the probe may only be slow: its container runs, its kubelet answers, and its log does not
// list its zones yet.
func (r *round) whyNotListening(ctx context.Context, err error, waited time.Duration) error {
	pod, _ := r.job.pod(ctx)
	if pod != nil {
		if err := r.failureInStatus(ctx, pod, waited); err != nil {
			return err
		}
	}
	log, logErr := r.log(ctx, r.pod)
	started := strings.Contains(log, selfZone)
	if !started {
		r.silentUntil = time.Now()
	}
	switch {
	case logErr != nil, started && time.Since(r.silentUntil) > patience:
		return err
	case !started && waited > listenLimit:
		return notRunError{input.ProbeNotStarted, fmt.Sprintf("its container runs, and has not begun to listen in %s", listenLimit)}
	}
	return nil
}

func (r *round) ping(ctx context.Context) error {
	if _, err := r.tunnel.ask(ctx, selfZone, dns.TypeA, input.KubeletTimeout); err != nil {
		return fmt.Errorf("the probe does not answer through a port-forward: %w", err)
	}
	return nil
}

// test returns the result without its dials, and the outcome of each of r.dials.
func (r *round) test(ctx context.Context) (input.ProbeResult, []input.Dial, error) {
	result := input.ProbeResult{Node: r.pod.Spec.NodeName, Queries: make([]input.Query, len(r.plan.Paths))}
	result.IP, _ = netip.ParseAddr(r.pod.Status.PodIP)
	var queries sync.WaitGroup
	for i := range r.plan.Paths {
		queries.Go(func() { result.Queries[i] = r.query(ctx, i) })
	}
	dials, err := r.dial(ctx)
	queries.Wait()
	if err != nil {
		return result, nil, err
	}
	if allResolved(result.Queries) {
		r.measure(ctx, &result)
	}
	// Silence means something only if the probe was there to tell.
	if err := r.ping(ctx); err != nil {
		return result, nil, err
	}
	text, err := r.log(ctx, r.pod)
	log := parseLog(text)
	result.Resolvers = log.resolvers(r.plan.Paths)
	if result.Intermittent() {
		result.Loss = r.measureLoss(ctx)
	}
	for i, q := range result.Queries {
		if q.Reply != input.NoReply {
			continue
		}
		servers := result.Resolvers
		if q.Address.IsValid() {
			servers = []string{q.Address.Addr().String()}
		}
		result.Queries[i].Detail = cmp.Or(log.networkError(q.Protocol, servers), q.Detail)
	}
	return result, dials, err
}

func (r *round) question() uint16 {
	if r.plan.API.Addr().Is6() {
		return dns.TypeAAAA
	}
	return dns.TypeA
}

func (r *round) query(ctx context.Context, i int) input.Query {
	q := input.Query{DNSPath: r.plan.Paths[i], Reply: input.NoReply, Detail: "i/o timeout"}
	for n, timeout := range tries {
		next := time.Now().Add(timeout)
		reply, err := r.tunnel.ask(ctx, pathZone(i), r.question(), timeout)
		switch {
		case err != nil:
		case len(addressesIn(reply)) > 0:
			return input.Query{DNSPath: q.DNSPath, Reply: input.Resolved}
		case reply.Rcode == dns.RcodeServerFailure:
			// The probe says this too when it gets no reply.
			q.Detail = dns.RcodeToString[reply.Rcode]
		default:
			q.Reply, q.Detail = input.NotResolved, dns.RcodeToString[reply.Rcode]
			// Of a resolv.conf with several servers, or a cache that has just started, the next answer may differ.
			if q.Address.IsValid() || n > 0 {
				return q
			}
		}
		if n < len(tries)-1 && !sleep(ctx, time.Until(next)) {
			break
		}
	}
	if q.Reply == input.NoReply && q.Server.Kind == "Pod" && r.serverDown(ctx, q.DNSPath) {
		q.Reply = input.ServerDown
	}
	return q
}

// serverDown reports whether a DNS pod fails even where no network is in the way.
func (r *round) serverDown(ctx context.Context, path input.DNSPath) bool {
	direct, err := openTunnel(ctx, r.api, path.Server, int(path.Address.Port()))
	if err != nil {
		return false
	}
	reply, err := direct.ask(ctx, apiServerName(r.plan), r.question(), 2*time.Second)
	return err != nil || reply.Rcode == dns.RcodeServerFailure
}

// dial reads from the log how the connections went that CoreDNS opens as it starts. A NOTIFY has it try one again.
func (r *round) dial(ctx context.Context) ([]input.Dial, error) {
	dials, addresses := make([]input.Dial, len(r.dials)), slices.Concat(r.dials...)
	started := time.Now()
	notified := started
	err := poll(ctx, func(ctx context.Context) (bool, error) {
		if len(addresses) == 0 {
			return true, nil
		}
		text, err := r.log(ctx, r.pod)
		over := time.Since(started) > dialWindow
		if err != nil {
			if over || resultOf(err).NotRun == input.ProbeForbidden {
				return false, err
			}
			return false, nil
		}
		log := parseLog(text)
		retryIsDue := time.Since(notified) > 2*time.Second
		allOpened := true
		for i, alternatives := range r.dials {
			var zones []string
			for _, address := range alternatives {
				zones = append(zones, dialZone(slices.Index(addresses, address)))
			}
			opened, failure := log.dial(zones...)
			dials[i] = input.Dial{Addresses: alternatives, Failure: failure}
			if opened || len(zones) == 0 {
				continue
			}
			allOpened = false
			if over && failure == "" {
				return false, fmt.Errorf("the probe's log says nothing of its connection to %s", alternatives[0])
			}
			for _, zone := range zones {
				if retryIsDue && failure != "" {
					_, _ = r.tunnel.exchange(ctx, new(dns.Msg).SetNotify(zone), time.Second)
					notified = time.Now()
				}
			}
		}
		return allOpened || over, nil
	})
	return dials, err
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/snapshot"
)

// queryProbe asks one DNS pod, through a port-forward, for the API server's
// name and for the names of resolve.
func (a *assembly) queryProbe(d snapshot.DNS, pod *corev1.Pod) probe {
	api, key := a.cluster.API, snapshot.RefOf("Pod", pod).String()
	domain, _ := d.Domain()
	names := append([]string{d.ProbeName()}, a.scope.Resolve...)
	port := d.TargetPort(corev1.ProtocolTCP)
	if port == 0 {
		port = d.TargetPort(corev1.ProtocolUDP)
	}
	return probe{id: "query " + key, inputs: fmt.Sprint(pod.UID, port, domain), run: func(ctx context.Context) reading {
		answers, err := query(ctx, api, pod, port, names, domain)
		fact := snapshot.Fact[[]snapshot.Answer]{Source: sourceOf(err, "create pods/portforward in "+pod.Namespace), Value: answers}
		// Without resolve the verdict does not need the query, so one try is all it gets.
		final := err != nil && len(names) == 1
		return reading{
			source: fact.Source, final: final,
			unsettled: !final && (err != nil || slices.ContainsFunc(answers, func(a snapshot.Answer) bool { return a.Failure != "" })),
			apply:     func(a *assembly) { a.snapshot.Queries.Set(key, fact) },
		}
	}}
}

// CoreDNS passes its readiness probe a moment before it listens for queries.
const (
	listenLag   = 3 * time.Second
	listenPause = 100 * time.Millisecond
	listenTries = 10
)

// query fails if the pod cannot be asked. The first name tests the tunnel.
func query(ctx context.Context, api *cluster.API, pod *corev1.Pod, port int, names []string, domain string) ([]snapshot.Answer, error) {
	if port == 0 {
		return nil, errors.New("the Service has no port 53 to follow")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dial, err := forward(ctx, api, pod, port)
	if err != nil {
		return nil, err
	}
	failure, err := resolve(dial, names[0], domain)
	listening := snapshot.PodCondition(pod, corev1.PodReady).LastTransitionTime.Add(listenLag)
	for tries := 0; err != nil && tries < listenTries && time.Now().Before(listening) && ctx.Err() == nil; tries++ {
		time.Sleep(listenPause)
		failure, err = resolve(dial, names[0], domain)
	}
	if err != nil {
		return nil, err
	}
	answers := []snapshot.Answer{{Name: names[0], Failure: failure}}
	for _, name := range names[1:] {
		if failure, err = resolve(dial, name, domain); err != nil {
			failure = err.Error()
		}
		answers = append(answers, snapshot.Answer{Name: name, Failure: failure})
	}
	return answers, nil
}

// resolve tries a name as a pod in the default namespace would, and returns the
// failure, or "" if it has an address.
func resolve(dial func() (net.Conn, error), name, domain string) (string, error) {
	candidates := []string{name}
	if !strings.HasSuffix(name, ".") && !strings.HasSuffix(name, domain) {
		candidates = []string{name + ".default.svc." + domain, name + ".svc." + domain, name + "." + domain, name}
	}
	stream, err := dial()
	if err != nil {
		return "", err
	}
	defer stream.Close()
	client, conn := dns.Client{Net: "tcp", Timeout: kubeletTimeout}, &dns.Conn{Conn: stream}
	var failure string
	for _, candidate := range candidates {
		for _, record := range []uint16{dns.TypeA, dns.TypeAAAA} {
			reply, _, err := client.ExchangeWithConn(new(dns.Msg).SetQuestion(dns.Fqdn(candidate), record), conn)
			if err != nil {
				return "", fmt.Errorf("no answer through the port-forward: %w", err)
			}
			if reply.Rcode != dns.RcodeSuccess {
				failure = dns.RcodeToString[reply.Rcode]
				break
			}
			if slices.ContainsFunc(reply.Answer, func(r dns.RR) bool { return r.Header().Rrtype == record }) {
				return "", nil
			}
			failure = "no address"
		}
	}
	return failure, nil
}

// forward opens a port-forward that lasts as long as ctx. It listens on no
// local port, which another user of the machine could connect to.
func forward(ctx context.Context, api *cluster.API, pod *corev1.Pod, port int) (func() (net.Conn, error), error) {
	transport, upgrader, err := spdy.RoundTripperFor(api.REST)
	if err != nil {
		return nil, err
	}
	url := api.Kube.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url.String(), nil)
	if err != nil {
		return nil, err
	}
	return within(ctx, func() (func() (net.Conn, error), error) {
		tunnel, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, request, portforward.PortForwardProtocolV1Name)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { tunnel.Close() })
		id := 0
		open := func() (net.Conn, error) {
			id++
			headers := http.Header{}
			headers.Set(corev1.PortHeader, strconv.Itoa(port))
			headers.Set(corev1.PortForwardRequestIDHeader, strconv.Itoa(id))
			headers.Set(corev1.StreamType, corev1.StreamTypeError)
			errorStream, err := tunnel.CreateStream(headers)
			if err != nil {
				return nil, err
			}
			errorStream.Close()
			headers.Set(corev1.StreamType, corev1.StreamTypeData)
			data, err := tunnel.CreateStream(headers)
			if err != nil {
				return nil, err
			}
			// The pipe gives the stream the deadlines that it lacks.
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(data, far); data.Close() }()
			go func() { _, _ = io.Copy(far, data); far.Close() }()
			go func() {
				if n, _ := io.Copy(io.Discard, errorStream); n > 0 {
					far.Close()
				}
			}()
			return near, nil
		}
		return func() (net.Conn, error) { return within(ctx, open) }, nil
	})
}

// within bounds a step of the SPDY client, which heeds no context once connected.
func within[T any](ctx context.Context, step func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = step()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-time.After(kubeletTimeout):
		return none, fmt.Errorf("no answer within %s", kubeletTimeout)
	}
}

package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ExternalName is the one name that the nodes' resolver knows.
const ExternalName = "example.com"

// resolver waits as long as the C library's does.
var resolver = dns.Client{Timeout: 5 * time.Second}

// DNSAddress is the ClusterIP that cluster DNS must have.
func (a *Agent) DNSAddress() string { return a.config.Block.Service(10) }

// serveDNS plays kube-proxy for the DNS Service, and the nodes' resolver.
func (a *Agent) serveDNS() error {
	for ip, handler := range map[string]dns.HandlerFunc{a.DNSAddress(): a.forwardQuery, a.config.Block.Host(253): resolveExternal} {
		conn, err := net.ListenPacket("udp", ip+":53")
		if err != nil {
			return err
		}
		a.closers = append(a.closers, conn.Close)
		go func() { _ = (&dns.Server{PacketConn: conn, Handler: handler}).ActivateAndServe() }()
	}
	return nil
}

func resolveExternal(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	if q := query.Question[0]; q.Name != dns.Fqdn(ExternalName) {
		reply.Rcode = dns.RcodeNameError
	} else if q.Qtype == dns.TypeA {
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 30}, A: net.IPv4(192, 0, 2, 1)}}
	}
	_ = w.WriteMsg(reply)
}

func (a *Agent) forwardQuery(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetRcode(query, dns.RcodeRefused)
	if backends := a.backends(); len(backends) > 0 {
		var err error
		if reply, _, err = resolver.Exchange(query, backends[rand.IntN(len(backends))]); err != nil {
			return
		}
	}
	_ = w.WriteMsg(reply)
}

// backends are the ready endpoints behind port 53 of the DNS address.
func (a *Agent) backends() (addresses []string) {
	services, _ := a.services.List(labels.Everything())
	for _, service := range services {
		endpoints, err := a.endpoints.Endpoints(service.Namespace).Get(service.Name)
		if service.Spec.ClusterIP != a.DNSAddress() || err != nil {
			continue
		}
		for _, subset := range endpoints.Subsets {
			for _, port := range subset.Ports {
				for _, address := range subset.Addresses {
					if port.Protocol == corev1.ProtocolUDP {
						addresses = append(addresses, net.JoinHostPort(address.IP, strconv.Itoa(int(port.Port))))
					}
				}
			}
		}
	}
	return addresses
}

// QueryDNS asks the DNS Service's ClusterIP once for a name's A records.
func (a *Agent) QueryDNS(ctx context.Context, name string) ([]string, error) {
	reply, _, err := resolver.ExchangeContext(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA), a.DNSAddress()+":53")
	var addresses []string
	switch {
	case err != nil:
	case reply.Rcode == dns.RcodeRefused:
		err = errors.New("refused: no ready pod serves this address")
	default:
		for _, record := range reply.Answer {
			if record, ok := record.(*dns.A); ok {
				addresses = append(addresses, record.A.String())
			}
		}
		if len(addresses) == 0 {
			err = fmt.Errorf("%s with no address", dns.RcodeToString[reply.Rcode])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("ask %s for %s: %w", a.DNSAddress(), name, err)
	}
	return addresses, nil
}

package input

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/model"
)

func TestIntermittent(t *testing.T) {
	const service = "10.96.0.10"
	for name, test := range map[string]struct {
		resolver                        string
		viaResolver, viaService, viaPod Reply
		want                            bool
	}{
		"all answer":                  {service, Resolved, Resolved, Resolved, false},
		"only the resolver is lost":   {service, NoReply, Resolved, Resolved, true},
		"only the Service is lost":    {service, Resolved, NoReply, Resolved, true},
		"the Service never answers":   {service, NoReply, NoReply, Resolved, false},
		"a pod is out of reach":       {service, NoReply, Resolved, NoReply, false},
		"the resolver is another one": {"169.254.20.10", NoReply, Resolved, Resolved, false},
	} {
		query := func(kind string, reply Reply) Query {
			address := netip.MustParseAddrPort(service + ":53")
			return Query{DNSPath: DNSPath{Server: model.Ref{Kind: kind}, Address: address, Protocol: corev1.ProtocolUDP}, Reply: reply}
		}
		result := ProbeResult{
			Resolvers: []string{test.resolver},
			Queries:   []Query{query("", test.viaResolver), query("Service", test.viaService), query("Pod", test.viaPod)},
		}
		if got := result.Intermittent(); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

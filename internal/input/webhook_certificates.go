package input

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"terraform-provider-preflight/internal/model"
)

// Handshake is a TLS handshake with one of a webhook's pods, through a port-forward.
type Handshake struct {
	ServicePort
	Pod                  model.Ref
	PodPort              int32
	ServerName, CABundle string
}

// Certificate is the verdict on what a pod serves.
type Certificate struct {
	// Problem is why the API server would refuse it; "" if it would not.
	Problem string `json:"problem,omitempty"`
}

// WebhookCertificates take pods/portforward, which the plan role has for DNSAnswers.
var WebhookCertificates = declare(Lookup[Handshake, Certificate]{
	Info: Info{
		Key: "webhooks.certificates.*", Since: SecondRelease, ForWebhooks: true, Proves: webhooksInFull,
		Rules: DNSAnswers.Rules,
		Purpose: "The certificate of a webhook that no dry run calls. " +
			"preflight-plan has this too, unless it was narrowed to the DNS namespace.",
	},
	Polling: Polling{Intrusive: true, Timeout: 3 * backendLag},
	name: func(h Handshake) string {
		return fmt.Sprintf("%s %.6x", h.ServicePort, sha256.Sum256([]byte(h.CABundle)))
	},
	poll: func(_ Handshake, c Certificate) bool { return c.Problem != "" },
	read: func(ctx context.Context, c Clients, h Handshake) Fact[Certificate] {
		return whileStarting(ctx, h.Changed, func() (Fact[Certificate], bool) {
			chain, err := servedChain(ctx, c.Kubernetes, h)
			if err != nil {
				source := SourceOf(err, "create pods/portforward in "+h.Pod.Namespace+forWebhookTests)
				return Fact[Certificate]{Source: source}, source.State == Failed
			}
			if err := model.VerifyServingCertificate(chain, h.CABundle, h.ServerName, time.Now()); err != nil {
				return Known(Certificate{Problem: err.Error()}), true
			}
			return Known(Certificate{}), false
		})
	},
})

// servedChain returns the certificates that the pod presents. It has them before the pod can refuse
// us for having none of our own, and sends nothing after the handshake.
func servedChain(ctx context.Context, api Kubernetes, h Handshake) (chain []*x509.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*KubeletTimeout)
	defer cancel()
	dial, err := api.PortForward(ctx, h.Pod, int(h.PodPort))
	if err != nil {
		return nil, err
	}
	stream, err := dial()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	err = tls.Client(stream, &tls.Config{
		ServerName: h.ServerName,
		// The caller verifies the chain, against the caBundle.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain = state.PeerCertificates
			return nil
		},
	}).HandshakeContext(ctx)
	if len(chain) == 0 {
		return nil, fmt.Errorf("no TLS handshake with port %d of pod %s: %w", h.PodPort, h.Pod.Name, err)
	}
	return chain, nil
}

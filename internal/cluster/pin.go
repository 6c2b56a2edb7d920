package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// pin makes sure that config reaches the named EKS cluster and no other, so
// that one cluster's AWS facts never drive repairs to another. A tunnel may
// change the address, but only that cluster has a certificate from its CA.
func pin(config *rest.Config, name, endpoint string, ca []byte) error {
	if strings.EqualFold(strings.TrimSuffix(config.Host, "/"), strings.TrimSuffix(endpoint, "/")) {
		return nil
	}
	other := fmt.Errorf("the kubernetes settings reach %s, which is not EKS cluster %q (%s): remove them, or remove cluster_name", config.Host, name, endpoint)
	theirs, err := cert.ParseCertsPEM(ca)
	if err != nil {
		return fmt.Errorf("read the CA of EKS cluster %q: %w", name, err)
	}
	if !strings.HasPrefix(config.Host, "https://") || !config.Insecure && !trustsAny(config, theirs) {
		return other
	}
	roots := x509.NewCertPool()
	for _, c := range theirs {
		roots.AddCert(c)
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return pinnedTransport{roots, misconfigured(other), next} })
	return nil
}

func trustsAny(config *rest.Config, wanted []*x509.Certificate) bool {
	pem := config.CAData
	if len(pem) == 0 {
		pem, _ = os.ReadFile(config.CAFile)
	}
	trusted, _ := cert.ParseCertsPEM(pem)
	return slices.ContainsFunc(trusted, func(c *x509.Certificate) bool { return slices.ContainsFunc(wanted, c.Equal) })
}

// pinnedTransport refuses the answers of a server whose certificate is from
// another CA. Every use of a cluster begins with a read, so no write reaches it.
type pinnedTransport struct {
	roots *x509.CertPool
	other error
	next  http.RoundTripper
}

func (t pinnedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	var unknown x509.UnknownAuthorityError
	switch {
	case errors.As(err, &unknown):
		return nil, t.other
	case err != nil:
		return nil, err
	case resp.TLS != nil && !t.issued(resp.TLS):
		resp.Body.Close()
		return nil, t.other
	}
	return resp, nil
}

func (t pinnedTransport) issued(state *tls.ConnectionState) bool {
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: x509.NewCertPool()}
	for _, c := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err == nil
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (t pinnedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

package cluster

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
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
	// The handshake must fail, since a request would hand the other server a token.
	// A tunnel is made insecure for its address, so the cluster's own is expected.
	named := config.Insecure
	if named {
		address, err := url.Parse(endpoint)
		if err != nil {
			return fmt.Errorf("read the endpoint of EKS cluster %q: %w", name, err)
		}
		config.ServerName = address.Hostname()
	}
	config.CAData, config.CAFile, config.Insecure = ca, "", false
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return pinnedTransport{misconfigured(other), named, next}
	})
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

// pinnedTransport says what it means that a server's certificate is not the cluster's.
type pinnedTransport struct {
	other error
	// named is set when the name asked of the certificate is the cluster's own.
	named bool
	next  http.RoundTripper
}

func (t pinnedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if errors.As(err, new(x509.UnknownAuthorityError)) || t.named && errors.As(err, new(x509.HostnameError)) {
		return nil, t.other
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (t pinnedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestMain keeps the machine's own credentials and clusters out of the tests.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "KUBE") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	// A client that overlooks its test's endpoint meets a closed port, not AWS. Loopback is never proxied.
	os.Setenv("HTTPS_PROXY", "http://127.0.0.1:1")
	os.Unsetenv("NO_PROXY")
	os.Unsetenv("no_proxy")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantConfigError(t *testing.T, err error, text string) {
	t.Helper()
	if !IsConfigError(err) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a ConfigError that says %q", err, text)
	}
}

func selfSigned(t *testing.T) (tls.Certificate, string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, string(pem.EncodeToMemory(&pem.Block{
		Type: "CERTIFICATE", Bytes: der,
	}))
}

// fakeKube is an API server with a CA of its own, which serves kube-system.
type fakeKube struct {
	*httptest.Server
	certificate tls.Certificate
	ca          string

	mu      sync.Mutex
	uid     string
	refused string
	tokens  []string
	bodies  []string
}

func newFakeKube(t *testing.T) *fakeKube {
	t.Helper()
	k := &fakeKube{uid: "first"}
	k.certificate, k.ca = selfSigned(t)
	k.Server = k.listen(t)
	return k
}

// listen serves the cluster at one more address, as a tunnel would.
func (k *fakeKube) listen(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		k.mu.Lock()
		defer k.mu.Unlock()
		k.tokens, k.bodies = append(k.tokens, token), append(k.bodies, string(body))
		if k.refused == "*" || k.refused != "" && token == k.refused {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"kube-system","uid":%q}}`, k.uid)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{k.certificate}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func (k *fakeKube) set(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
}

func (k *fakeKube) seen() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.tokens)
}

// tokenOf makes one request, and returns the token that it came with.
func (k *fakeKube) tokenOf(t *testing.T, c *Cluster) string {
	t.Helper()
	before := len(k.seen())
	must(t, read(t, c))
	tokens := k.seen()
	if len(tokens) == before {
		t.Fatal("the request went to another server")
	}
	return tokens[len(tokens)-1]
}

func read(t *testing.T, c *Cluster) error {
	_, err := c.Kube.Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	return err
}

// kubeconfig has the contexts one and two, with tokens of the same names.
func (k *fakeKube) kubeconfig() string {
	return fmt.Sprintf(`
current-context: one
clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: one, user: {token: one}}, {name: two, user: {token: two}}]
contexts: [{name: one, context: {cluster: c, user: one}}, {name: two, context: {cluster: c, user: two}}]
`, k.URL, base64.StdEncoding.EncodeToString([]byte(k.ca)))
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// fakeAWS is EKS and STS. It knows a caller by the access key alone: OTHER is in
// another account, BAD is unknown, and an assumed role's key is its name.
type fakeAWS struct {
	*httptest.Server

	mu        sync.Mutex
	endpoint  string
	createdAt int
	absent    bool
	// extra is more fields of the cluster, each followed by a comma.
	extra string
	// stsFaults are the statuses of STS's next answers; 400 is throttling.
	stsFaults []int
	calls     []awsCall
}

type awsCall struct {
	key  string
	form url.Values
}

var signedBy = regexp.MustCompile(`Credential=([^/]+)/[^/]+/([^/]+)/`)

func newFakeAWS(t *testing.T, kube *fakeKube) *fakeAWS {
	a := &fakeAWS{endpoint: kube.URL, createdAt: 1700000000}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		key, region, account := "", "", "111122223333"
		if match := signedBy.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
			key, region = match[1], match[2]
		}
		if key == "OTHER" {
			account = "999999999999"
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.calls = append(a.calls, awsCall{key, r.PostForm})
		refuse := func(status int, code string) {
			w.Header().Set("X-Amzn-Errortype", code)
			w.WriteHeader(status)
			fmt.Fprint(w, `{"message":"refused\nx-amz-security-token:hidden"}`)
		}
		action, role := r.PostForm.Get("Action"), filepath.Base(r.PostForm.Get("RoleArn"))
		switch {
		case action != "" && len(a.stsFaults) > 0:
			status, code := a.stsFaults[0], "ServiceFailure"
			if a.stsFaults = a.stsFaults[1:]; status == http.StatusBadRequest {
				code = "Throttling"
			}
			w.WriteHeader(status)
			fmt.Fprintf(w, `<ErrorResponse><Error><Code>%s</Code><Message>later</Message></Error></ErrorResponse>`, code)
		case role == "untrusting":
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>`)
		case action != "":
			fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Arn>arn:aws:iam::%s:user/ci</Arn><Credentials><AccessKeyId>%s</AccessKeyId>`+
				`<SecretAccessKey>s</SecretAccessKey><SessionToken>session</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>`+
				`</Credentials></%[1]sResult></%[1]sResponse>`, action, account, role)
		case key == "BAD":
			refuse(http.StatusForbidden, "UnrecognizedClientException")
		case key == "DENIED":
			refuse(http.StatusForbidden, "AccessDeniedException")
		case a.absent:
			refuse(http.StatusNotFound, "ResourceNotFoundException")
		default:
			fmt.Fprintf(w, `{"cluster":{%s"name":"prod","arn":"arn:aws:eks:%s:%s:cluster/prod","createdAt":%d,`+
				`"endpoint":%q,"certificateAuthority":{"data":%q}}}`,
				a.extra, region, account, a.createdAt, a.endpoint, base64.StdEncoding.EncodeToString([]byte(kube.ca)))
		}
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *fakeAWS) set(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

func (a *fakeAWS) seen() []awsCall {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

func (a *fakeAWS) config(key string) Config {
	return Config{
		AWS: AWSConfig{
			Region: "eu-west-1", AccessKey: key, SecretKey: "s", Endpoints: Endpoints{EC2: a.URL, EKS: a.URL, IAM: a.URL, STS: a.URL},
		},
	}
}

var prod = Target{Name: "prod"}

func connect(t *testing.T, config Config, target Target) *Cluster {
	t.Helper()
	c, err := NewConnector(config).Connect(t.Context(), target)
	must(t, err)
	return c
}

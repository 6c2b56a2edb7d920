// Package controlplane runs a real etcd, API server, controller manager and
// scheduler, and a proxy in front of them through which faults are caused.
package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-preflight/internal/lab/sandbox"
)

// Version is a Kubernetes version that the lab can run.
type Version string

// The versions that scripts/install-tools.sh installs.
const (
	V1_34 Version = "1.34" // pods mount bound tokens
	V1_20 Version = "1.20" // pods mount Secret tokens
)

// Release is the version as a kubelet reports it.
func (v Version) Release() string { return "v" + string(v) + ".3" }

func (v Version) toolGroup() string {
	if v == V1_20 {
		return "lab-1.20"
	}
	return "lab"
}

// labUser makes the lab's own requests, which the audit log leaves out.
const labUser = "lab"

const controllersUser = "system:kube-controller-manager"

// Plane is one control plane.
type Plane struct {
	// URL is the API server itself, with no proxy between.
	URL string
	// Config and Client are the lab's own: allowed everything, never recorded.
	Config *rest.Config
	Client kubernetes.Interface
	// Block holds the cluster's addresses.
	Block sandbox.Block
	// RealKubelets, if set before Start, has the plane authorize, call and watch over kubelets as kubeadm's does.
	RealKubelets bool

	dir     string
	version Version
	ca      *authority
	proxyCA *authority
	serving KeyPair
	hooks   *http.Server
	mux     atomic.Pointer[http.ServeMux]

	// baseline is what Reset returns etcd to; it is nil unless StartShared has run.
	baseline       map[string][]byte
	baselineGroups []string
	// resetAt hides the audit log's entries from before the last Reset.
	resetAt time.Time

	etcd, apiServer, controllers, scheduler *sandbox.Process
}

// New writes the plane's files and serves its webhooks. It starts no process.
func New(block sandbox.Block, version Version) (*Plane, error) {
	dir, err := os.MkdirTemp(sandbox.MemoryDir(), "plane")
	if err != nil {
		return nil, err
	}
	p := &Plane{
		URL: "https://" + block.Host(1) + ":6443", Block: block, dir: dir, version: version,
		ca: newAuthority("kubernetes"), proxyCA: newAuthority("front-proxy-ca"),
	}
	p.mux.Store(http.NewServeMux())
	p.serving = p.ca.server(block.Host(1), block.Host(2), block.Host(4), block.Service(1))
	admin := p.ca.client(labUser, "system:masters")
	p.Config = &rest.Config{
		Host: p.URL, QPS: -1, UserAgent: "lab", WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: p.ca.Cert, CertData: admin.Cert, KeyData: admin.Key},
	}
	p.Client = must(kubernetes.NewForConfig(p.Config))

	_, signingKey := newKey()
	proxyClient := p.proxyCA.client("front-proxy-client")
	for name, content := range map[string][]byte{
		"ca.crt": p.ca.Cert, "proxy-ca.crt": p.proxyCA.Cert, "sa.key": signingKey,
		"serving.crt": p.serving.Cert, "serving.key": p.serving.Key,
		"proxy.crt": proxyClient.Cert, "proxy.key": proxyClient.Key,
		"admin.crt": admin.Cert, "admin.key": admin.Key,
		"audit.yaml":     []byte(auditPolicy),
		"webhook.conf":   p.kubeconfig(p.webhookURL(authenticatePath), admin),
		"scheduler.conf": p.kubeconfig(p.URL, p.ca.client("system:kube-scheduler", "system:masters")),
	} {
		if err := os.WriteFile(p.path(name), content, 0o600); err != nil {
			return nil, err
		}
	}
	if err := p.connectControllers(p.URL); err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", block.Host(1)+":23443", p.ServingTLS())
	if err != nil {
		return nil, fmt.Errorf("serve webhooks: %w", err)
	}
	p.hooks = &http.Server{
		ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.mux.Load().ServeHTTP(w, r) }),
	}
	go func() { _ = p.hooks.Serve(listener) }()
	return p, nil
}

// Kubeconfig renders a file with one cluster, user and context, all "lab".
func Kubeconfig(server string, ca []byte, user *clientcmdapi.AuthInfo) []byte {
	return must(clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": user},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}))
}

func (p *Plane) kubeconfig(server string, pair KeyPair) []byte {
	return Kubeconfig(server, p.ca.Cert, &clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
}

// connectControllers sets the server that the controller manager uses from its next start.
func (p *Plane) connectControllers(server string) error {
	return os.WriteFile(p.path("controllers.conf"), p.kubeconfig(server, p.ca.client(controllersUser, "system:masters")), 0o600)
}

// advertisedHost is not where the API server listens, so that a Proxy can.
const advertisedHost = 5

// AdvertisedAddress is the endpoint of the kubernetes Service.
func (p *Plane) AdvertisedAddress() string { return p.Block.Host(advertisedHost) + ":6443" }

// AdminKubeconfig gives a component the lab's own access.
func (p *Plane) AdminKubeconfig() []byte {
	return p.kubeconfig(p.URL, KeyPair{Cert: p.Config.CertData, Key: p.Config.KeyData})
}

// CA is the cluster's certificate authority, in PEM.
func (p *Plane) CA() []byte { return p.ca.Cert }

// ClientCertificate issues a certificate that authenticates user.
func (p *Plane) ClientCertificate(user string, groups ...string) KeyPair {
	return p.ca.client(user, groups...)
}

// ServerCertificate issues a certificate for a server at an address.
func (p *Plane) ServerCertificate(ip string) KeyPair { return p.ca.server(ip) }

// ServingTLS is for servers on the block's first host address.
func (p *Plane) ServingTLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{p.serving.tls()}}
}

// Handle serves a webhook under the cluster's CA, and returns its URL.
func (p *Plane) Handle(path string, h http.Handler) string {
	p.mux.Load().Handle(path, h)
	return p.webhookURL(path)
}

const authenticatePath = "/authenticate"

// HandleTokens makes the API server ask authenticate about each bearer token
// that it does not know itself.
func (p *Plane) HandleTokens(authenticate Authenticator) { p.Handle(authenticatePath, authenticate) }

func (p *Plane) webhookURL(path string) string { return "https://" + p.Block.Host(1) + ":23443" + path }

// Start brings an empty cluster up. It returns when the API server is ready;
// the controllers and the scheduler follow within a second or two.
func (p *Plane) Start(ctx context.Context) error {
	if err := p.startServers(ctx); err != nil {
		return err
	}
	return p.startControllers()
}

func (p *Plane) startServers(ctx context.Context) (err error) {
	client, peer := p.etcdURL(), "http://"+p.Block.Host(1)+":2380"
	p.etcd, err = p.run("lab", "etcd", "--data-dir="+p.path("etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=error",
		"--listen-client-urls="+client, "--advertise-client-urls="+client, "--listen-peer-urls="+peer,
		"--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer, "--heartbeat-interval=50", "--election-timeout=250")
	if err != nil {
		return err
	}
	// An API server that finds the port closed backs off for a second.
	if err := p.etcd.Await(ctx, func() error { return dial(p.Block.Host(1) + ":2379") }); err != nil {
		return err
	}
	return p.StartAPIServer(ctx)
}

func dial(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// StartAPIServer undoes StopAPIServer, and waits until the server is ready.
func (p *Plane) StartAPIServer(ctx context.Context) (err error) {
	args := append(p.kubeletFlags(),
		"--etcd-servers="+p.etcdURL(), "--bind-address="+p.Block.Host(1), "--advertise-address="+p.Block.Host(advertisedHost),
		"--secure-port=6443", "--service-cluster-ip-range="+p.Block.Service(0)+"/24",
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--client-ca-file=ca.crt",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
		"--allow-privileged", "--profiling=false", "--enable-priority-and-fairness=false",
		"--authentication-token-webhook-config-file=webhook.conf", "--authentication-token-webhook-version=v1",
		"--authentication-token-webhook-cache-ttl=0s",
		"--requestheader-client-ca-file=proxy-ca.crt", "--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=proxy.crt", "--proxy-client-key-file=proxy.key",
		"--audit-policy-file=audit.yaml", "--audit-log-path=audit.log")
	if p.apiServer, err = p.run(p.version.toolGroup(), "kube-apiserver", args...); err != nil {
		return err
	}
	return p.apiServer.Await(ctx, func() error {
		if err := dial(p.Block.Host(1) + ":6443"); err != nil {
			return err
		}
		if err := p.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Timeout(10 * time.Second).Do(
			ctx).Error(); err != nil {
			return err
		}
		return p.Client.Discovery().RESTClient().Get().AbsPath("/api/v1/namespaces/kube-system").Do(ctx).Error()
	})
}

func (p *Plane) kubeletFlags() []string {
	if p.RealKubelets {
		return []string{
			"--authorization-mode=Node,RBAC", "--kubelet-preferred-address-types=InternalIP",
			"--kubelet-client-certificate=admin.crt", "--kubelet-client-key=admin.key", "--kubelet-certificate-authority=ca.crt",
			// No kube-proxy runs beside the API server, so it calls a webhook at its pod's address, as EKS's does.
			"--enable-aggregator-routing",
		}
	}
	// No node lifecycle controller runs to remove the taint that TaintNodesByCondition adds.
	return []string{
		"--authorization-mode=RBAC", "--kubelet-preferred-address-types=ExternalIP", "--disable-admission-plugins=TaintNodesByCondition",
	}
}

// StopAPIServer kills the API server and keeps its data.
func (p *Plane) StopAPIServer() { p.apiServer.Kill() }

var controllers = []string{
	"deployment", "replicaset", "daemonset", "statefulset", "job", "endpoint", "endpointslice", "disruption", "resourcequota",
	"serviceaccount", "serviceaccount-token", "root-ca-cert-publisher", "namespace", "garbagecollector", "clusterrole-aggregation",
	"ttl-after-finished", "persistentvolume-binder", "pvc-protection", "pv-protection",
}

func (p *Plane) startControllers() (err error) {
	common := []string{"--leader-elect=false", "--secure-port=0", "--profiling=false", "--kube-api-qps=500", "--kube-api-burst=1000"}
	if p.version == V1_20 {
		// 1.20 insists on one of its two ports.
		common = append(common, "--port=0", "--bind-address="+p.Block.Host(1))
	}
	enabled := strings.Join(controllers, ",")
	if p.RealKubelets {
		enabled += ",nodelifecycle,taint-eviction-controller,podgc"
	}
	controllerArgs := append([]string{
		"--kubeconfig=controllers.conf", "--controllers=" + enabled,
		"--service-account-private-key-file=sa.key", "--root-ca-file=ca.crt",
		fmt.Sprint("--use-service-account-credentials=", p.version != V1_20),
	}, common...)
	if p.controllers, err = p.run(p.version.toolGroup(), "kube-controller-manager", controllerArgs...); err != nil {
		return err
	}
	p.scheduler, err = p.run(p.version.toolGroup(), "kube-scheduler", append([]string{"--kubeconfig=scheduler.conf"}, common...)...)
	return err
}

// RotateSigningKey replaces the key that signs service account tokens and
// restarts the control plane, so that every token issued so far is rejected.
func (p *Plane) RotateSigningKey(ctx context.Context) error {
	p.controllers.Kill()
	p.scheduler.Kill()
	p.apiServer.Kill()
	_, key := newKey()
	if err := os.WriteFile(p.path("sa.key"), key, 0o600); err != nil {
		return err
	}
	if err := p.StartAPIServer(ctx); err != nil {
		return err
	}
	return p.startControllers()
}

// Stop ends every process and erases the cluster's objects. Start may follow.
func (p *Plane) Stop() error {
	for _, process := range []*sandbox.Process{p.scheduler, p.controllers, p.apiServer, p.etcd} {
		process.Kill()
	}
	p.baseline = nil
	return os.RemoveAll(p.path("etcd"))
}

// Close stops the plane for good.
func (p *Plane) Close() error { return errors.Join(p.Stop(), p.hooks.Close(), os.RemoveAll(p.dir)) }

func (p *Plane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *Plane) run(group, name string, args ...string) (*sandbox.Process, error) {
	program, err := sandbox.Tool(group, "bin/"+name)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = p.dir
	// Memory is traded for a cheaper start. etcd 3.4 runs on arm64 only when told to.
	cmd.Env = []string{"GOGC=400", "ETCD_UNSUPPORTED_ARCH=arm64"}
	return sandbox.Start(cmd, p.path(name+".log"))
}

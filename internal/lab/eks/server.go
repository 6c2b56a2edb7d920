// Package eks stands in for the EKS API of one cluster, and for Fargate's
// admission webhook and scheduler inside that cluster.
package eks

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/sandbox"
)

// Settings are the stand-in's times and faults. The zero value is instant and
// faultless.
type Settings struct {
	ClusterCreate time.Duration
	ProfileCreate time.Duration
	ProfileDelete time.Duration
	AdmissionLag  time.Duration // from a profile turning ACTIVE to the webhook knowing of it
	ListLag       time.Duration // from a profile turning ACTIVE to ListFargateProfiles having it
	PodStart      time.Duration // from a Fargate pod's creation to its node
	AddonUpdate   time.Duration
	AccessDelay   time.Duration // until a new access entry works
	TokenLifetime time.Duration // zero: 15 minutes
	PageSize      int           // zero: 100

	// IAMLag is the number of CreateFargateProfile calls still to be refused
	// because the role's trust has not propagated.
	IAMLag int
	// FailCreate and FailDelete end the operations that start while they are
	// set in CREATE_FAILED and DELETE_FAILED, with a health issue.
	FailCreate, FailDelete bool
	// Provisioning, if set, is the FailedScheduling message that every Fargate
	// pod gets in place of a node. Only after ProvisioningTimeout is the pod
	// tried again, and then only twice.
	Provisioning string
}

// Config describes the cluster.
type Config struct {
	Name, Version, Endpoint string
	CA                      []byte
	VPC                     cloud.VPC
	Client                  kubernetes.Interface
	AWS                     *cloud.Endpoint
	Settings                Settings
	// ClusterSecurityGroup is the one that EKS makes; SecurityGroups are the
	// control plane's others. Both may be empty.
	ClusterSecurityGroup string
	SecurityGroups       []string
	// NodeRole is the ARN of the role of a node group that names none.
	NodeRole string
	// Provision runs while a cluster is CREATING; Dismantle when it is deleted.
	Provision func(context.Context) error
	Dismantle func()
	// AddNodes and RemoveNodes start and end the nodes of a group that is made through the API.
	AddNodes    func(ctx context.Context, group string, count int) error
	RemoveNodes func(ctx context.Context, group string)
	// ApplyAddon installs CoreDNS with the add-on's computeType, which may be empty.
	ApplyAddon func(ctx context.Context, computeType string) error
}

// Server holds the state of the stand-in.
type Server struct {
	config Config
	ctx    context.Context
	cancel context.CancelFunc
	mux    *http.ServeMux
	routes map[string]route

	mu         sync.Mutex
	settings   Settings
	cluster    *Cluster
	profiles   map[string]*Profile
	addons     map[string]*Addon
	updates    map[string]*update
	nodeGroups map[string]*NodeGroup
	entries    map[string]*AccessEntry

	associations []Association
	insights     []Insight
	// offers are the versions of each add-on, by its name and a version of Kubernetes.
	offers map[[2]string][]string
}

// New returns a server whose cluster does not exist yet.
func New(config Config) *Server {
	s := &Server{config: config, settings: config.Settings, mux: http.NewServeMux(), routes: map[string]route{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.forgetCluster()
	s.routeClusters()
	s.routeProfiles()
	s.routeAddons()
	s.routeAccess()
	s.routePodIdentities()
	s.routeUpgrades()
	s.routeNodeGroups()
	s.routeCatalogue()
	config.AWS.RouteEKS(s.route)
	return s
}

// Close abandons the operations in progress.
func (s *Server) Close() { s.cancel() }

// Set changes the settings.
func (s *Server) Set(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
}

// Settings returns the present settings.
func (s *Server) Settings() Settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings
}

type request struct {
	*http.Request
	caller cloud.Caller
}

// visible reports whether the caller's account and region are the cluster's.
func (r request) visible() bool {
	return r.caller.Account == cloud.Account && r.caller.Region == cloud.Region
}

func (r request) decode(into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		return invalidParameter("The request body is not valid: %v", err)
	}
	return nil
}

// object is the top level of a JSON reply.
type object map[string]any

// A route's handler runs with the server locked. If its pattern names a
// cluster, that cluster exists.
type route struct {
	action string
	handle func(request) (object, error)
}

func (s *Server) handle(pattern, action string, handle func(request) (object, error)) {
	s.routes[pattern] = route{action, handle}
	s.mux.HandleFunc(pattern, func(http.ResponseWriter, *http.Request) {})
}

func (s *Server) route(r *http.Request) (string, func(http.ResponseWriter, cloud.Caller)) {
	_, pattern := s.mux.Handler(r)
	route, ok := s.routes[pattern]
	if !ok {
		return "Unknown", func(w http.ResponseWriter, _ cloud.Caller) {
			failure(http.StatusBadRequest, "UnknownOperationException", "The lab does not implement %s %s", r.Method,
				r.URL.Path).WriteJSON(w)
		}
	}
	return route.action, func(w http.ResponseWriter, caller cloud.Caller) {
		s.mux.ServeHTTP(w, r) // Fills in the path values.
		s.mu.Lock()
		defer s.mu.Unlock()
		reply, err := s.call(route, request{r, caller})
		if err != nil {
			refusal := failure(http.StatusInternalServerError, "ServerException", "%v", err)
			errors.As(err, &refusal)
			refusal.WriteJSON(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (s *Server) call(route route, r request) (object, error) {
	if name := r.PathValue("cluster"); name != "" && (s.cluster == nil || name != s.config.Name || !r.visible()) {
		return nil, notFound("No cluster found for name: %s.", name)
	}
	return route.handle(r)
}

// page cuts names at the request's token and size.
func (s *Server) page(r request, key string, names []string) (object, error) {
	query, size := r.URL.Query(), 100
	if text := query.Get("maxResults"); text != "" {
		var err error
		if size, err = strconv.Atoi(text); err != nil || size < 1 || size > 100 {
			return nil, invalidParameter("maxResults must be between 1 and 100")
		}
	}
	if s.settings.PageSize > 0 {
		size = min(size, s.settings.PageSize)
	}
	from, err := base64.StdEncoding.DecodeString(query.Get("nextToken"))
	if err != nil {
		return nil, invalidParameter("The nextToken is not valid")
	}
	slices.Sort(names)
	start, _ := slices.BinarySearch(names, string(from))
	names = append([]string{}, names[start:]...)
	if len(names) <= size {
		return object{key: names, "nextToken": nil}, nil
	}
	return object{key: names[:size], "nextToken": base64.StdEncoding.EncodeToString([]byte(names[size]))}, nil
}

// later runs f after d, without the lock, unless the server is closed first.
func (s *Server) later(d time.Duration, f func()) {
	go func() {
		if sandbox.Sleep(s.ctx, d) {
			f()
		}
	}()
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// unlocked lets a handler ask moto, which can be slow and must not hold up the webhooks.
func (s *Server) unlocked(f func(context.Context) error) error {
	s.mu.Unlock()
	defer s.mu.Lock()
	return f(s.ctx)
}

// Timestamp is a time that travels as seconds since the epoch.
type Timestamp struct{ time.Time }

// MarshalJSON implements json.Marshaler.
func (t Timestamp) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, "%.3f", float64(t.UnixMilli())/1000), nil
}

func stamp() Timestamp { return Timestamp{time.Now()} }

// Issue is a health issue of a profile, add-on or node group.
type Issue struct {
	Code        string   `json:"code"`
	Message     string   `json:"message"`
	ResourceIDs []string `json:"resourceIds,omitempty"`
}

// Health lists issues.
type Health struct {
	Issues []Issue `json:"issues,omitempty"`
}

func (s *Server) arn(kind string, parts ...string) string {
	arn := fmt.Sprintf("arn:aws:eks:%s:%s:%s/%s", cloud.Region, cloud.Account, kind, s.config.Name)
	for _, part := range parts {
		arn += "/" + part
	}
	return arn
}

func uuid() string {
	b := make([]byte, 16)
	_, _ = rand.Read(b)
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func failure(status int, code, format string, args ...any) *cloud.Error {
	return &cloud.Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalidParameter(format string, args ...any) error {
	return failure(http.StatusBadRequest, "InvalidParameterException", format, args...)
}

func notFound(format string, args ...any) error {
	return failure(http.StatusNotFound, "ResourceNotFoundException", format, args...)
}

func inUse(format string, args ...any) error {
	return failure(http.StatusConflict, "ResourceInUseException", format, args...)
}

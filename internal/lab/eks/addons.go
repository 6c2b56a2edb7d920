package eks

import (
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Addon is what DescribeAddon returns. Only coredns installs anything.
type Addon struct {
	Name          string            `json:"addonName"`
	ARN           string            `json:"addonArn"`
	ClusterName   string            `json:"clusterName"`
	Version       string            `json:"addonVersion"`
	Status        string            `json:"status"`
	Health        Health            `json:"health"`
	Configuration string            `json:"configurationValues,omitempty"`
	RoleARN       string            `json:"serviceAccountRoleArn,omitempty"`
	CreatedAt     Timestamp         `json:"createdAt"`
	ModifiedAt    Timestamp         `json:"modifiedAt"`
	Tags          map[string]string `json:"tags"`

	// applied is set once a new add-on's objects are in the cluster.
	applied bool
}

type update struct {
	ID        string        `json:"id"`
	Status    string        `json:"status"`
	Type      string        `json:"type"`
	CreatedAt Timestamp     `json:"createdAt"`
	Errors    []updateError `json:"errors"`
}

type updateError struct {
	Code    string `json:"errorCode"`
	Message string `json:"errorMessage"`
}

const shortOfReplicas = "InsufficientNumberOfReplicas"

// AddAddon makes CoreDNS a managed add-on with these configuration values, in
// JSON or YAML, and applies it at once.
func (s *Server) AddAddon(ctx context.Context, configuration string) error {
	computeType, err := checkConfiguration("coredns", configuration)
	if err != nil {
		return err
	}
	s.locked(func() { s.newAddon("coredns", configuration).Status = "ACTIVE" })
	return s.config.ApplyAddon(ctx, computeType)
}

// Addon returns the coredns add-on, if it is installed.
func (s *Server) Addon() (Addon, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.addons["coredns"]
	if a == nil {
		return Addon{}, false
	}
	s.assess(a)
	return *a, true
}

// EditAddon changes the installed coredns add-on, and applies nothing. Issues
// that it sets stay.
func (s *Server) EditAddon(edit func(*Addon)) { s.locked(func() { edit(s.addons["coredns"]) }) }

// PutAddon adds or replaces an add-on other than coredns, whose status is as given.
func (s *Server) PutAddon(a Addon) {
	a.ARN, a.ClusterName, a.CreatedAt, a.ModifiedAt = s.arn("addon", a.Name, uuid()), s.config.Name, stamp(), stamp()
	s.locked(func() { s.addons[a.Name] = &a })
}

func (s *Server) newAddon(name, configuration string) *Addon {
	a := &Addon{
		Name: name, ARN: s.arn("addon", name, uuid()), ClusterName: s.config.Name, Version: UsualAddonVersion,
		Status: "CREATING", Configuration: configuration, CreatedAt: stamp(), ModifiedAt: stamp(), Tags: map[string]string{},
	}
	s.addons[a.Name] = a
	return a
}

// assess follows the replicas. While it lacks some, a new add-on stays CREATING
// and a settled one is DEGRADED.
func (s *Server) assess(a *Addon) {
	creating := a.Status == "CREATING" && a.applied
	settled := a.Status == "ACTIVE" || a.Status == "DEGRADED"
	if a.Name != "coredns" || !creating && !settled || slices.ContainsFunc(a.Health.Issues, func(i Issue) bool {
		return i.Code != shortOfReplicas
	}) {
		return
	}
	d, err := s.config.Client.AppsV1().Deployments(metav1.NamespaceSystem).Get(s.ctx, "coredns", metav1.GetOptions{})
	switch {
	case err == nil && d.Status.AvailableReplicas >= *d.Spec.Replicas:
		a.Status, a.Health = "ACTIVE", Health{}
	case settled:
		a.Status = "DEGRADED"
		a.Health.Issues = []Issue{
			{Code: shortOfReplicas, Message: "The add-on is unhealthy because it doesn't have the desired number of replicas."},
		}
	}
}

func (s *Server) routeAddons() {
	withAddon := func(handle func(request, *Addon) (object, error)) func(request) (object, error) {
		return func(r request) (object, error) {
			if a := s.addons[r.PathValue("name")]; a != nil {
				return handle(r, a)
			}
			return nil, notFound("No addon: %s found in cluster: %s", r.PathValue("name"), s.config.Name)
		}
	}
	s.handle("GET /clusters/{cluster}/addons", "ListAddons", func(r request) (object, error) {
		return s.page(r, "addons", slices.Collect(maps.Keys(s.addons)))
	})
	s.handle("POST /clusters/{cluster}/addons", "CreateAddon", s.createAddon)
	s.handle("POST /clusters/{cluster}/addons/{name}/update", "UpdateAddon", withAddon(s.updateAddon))
	s.handle("GET /clusters/{cluster}/addons/{name}", "DescribeAddon", withAddon(func(_ request, a *Addon) (object, error) {
		s.assess(a)
		return object{"addon": a}, nil
	}))
	// The objects stay, as with preserve.
	s.handle("DELETE /clusters/{cluster}/addons/{name}", "DeleteAddon", withAddon(func(_ request, a *Addon) (object, error) {
		a.Status = "DELETING"
		delete(s.addons, a.Name)
		return object{"addon": a}, nil
	}))
	s.handle("GET /clusters/{cluster}/updates/{id}", "DescribeUpdate", func(r request) (object, error) {
		if u := s.updates[r.PathValue("id")]; u != nil && r.URL.Query().Has("addonName") == (u.Type == "AddonUpdate") {
			return object{"update": u}, nil
		}
		return nil, notFound("No update found for ID: %s", r.PathValue("id"))
	})
}

func (s *Server) createAddon(r request) (object, error) {
	var in struct {
		AddonName, AddonVersion, ConfigurationValues, ServiceAccountRoleARN string
		Tags                                                                map[string]string
	}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	computeType, err := checkConfiguration(in.AddonName, in.ConfigurationValues)
	offered := s.offered(in.AddonName, s.cluster.Version)
	switch {
	case err != nil:
		return nil, err
	case ofOtherAccount(in.ServiceAccountRoleARN):
		return nil, errCrossAccount
	case len(offered) == 0:
		return nil, invalidParameter("Addon %s specified is not supported in %s kubernetes version", in.AddonName, s.cluster.Version)
	case in.AddonVersion != "" && !slices.Contains(offered, in.AddonVersion):
		return nil, invalidParameter("Addon version specified is not supported")
	case s.addons[in.AddonName] != nil:
		return nil, inUse("Addon already exists.")
	}
	a := s.newAddon(in.AddonName, in.ConfigurationValues)
	a.Version = cmp.Or(in.AddonVersion, offered[0])
	a.RoleARN = in.ServiceAccountRoleARN
	maps.Copy(a.Tags, in.Tags)
	s.rollOut(a, computeType, "CREATE_FAILED", &update{})
	return object{"addon": a}, nil
}

func (s *Server) updateAddon(r request, a *Addon) (object, error) {
	var in struct {
		AddonVersion        string
		ConfigurationValues *string
	}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	if a.Status == "CREATING" || a.Status == "UPDATING" {
		return nil, inUse("Cannot update addon %s because it is in status %s", a.Name, a.Status)
	}
	configuration := *cmp.Or(in.ConfigurationValues, &a.Configuration)
	computeType, err := checkConfiguration(a.Name, configuration)
	if err != nil {
		return nil, err
	}
	a.Status, a.Configuration, a.Version, a.ModifiedAt = "UPDATING", configuration, cmp.Or(in.AddonVersion, a.Version), stamp()
	u := &update{ID: uuid(), Status: "InProgress", Type: "AddonUpdate", CreatedAt: stamp(), Errors: []updateError{}}
	s.updates[u.ID] = u
	s.rollOut(a, computeType, "UPDATE_FAILED", u)
	return object{"update": u}, nil
}

func (s *Server) rollOut(a *Addon, computeType, failed string, u *update) {
	s.later(s.settings.AddonUpdate, func() {
		var err error
		if a.Name == "coredns" {
			err = s.config.ApplyAddon(s.ctx, computeType)
		}
		s.locked(func() {
			a.applied, u.Status = true, "Successful"
			if a.Status == "UPDATING" || a.Name != "coredns" {
				a.Status = "ACTIVE"
			}
			if err != nil {
				a.Status, u.Status, u.Errors = failed, "Failed", []updateError{{"Unknown", err.Error()}}
				a.Health.Issues = []Issue{{Code: "InternalFailure", Message: err.Error()}}
			}
		})
	})
}

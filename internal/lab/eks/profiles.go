package eks

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab/sandbox"
)

// Profile is what DescribeFargateProfile returns.
type Profile struct {
	Name        string            `json:"fargateProfileName"`
	ARN         string            `json:"fargateProfileArn"`
	ClusterName string            `json:"clusterName"`
	CreatedAt   Timestamp         `json:"createdAt"`
	RoleARN     string            `json:"podExecutionRoleArn"`
	Subnets     []string          `json:"subnets"`
	Selectors   []Selector        `json:"selectors"`
	Status      string            `json:"status"`
	Tags        map[string]string `json:"tags"`
	Health      Health            `json:"health"`

	token string
	// admitsAt is when the webhook begins to give it pods.
	admitsAt time.Time
	// unlisted keeps it out of ListFargateProfiles.
	unlisted bool
}

func (s *Server) activateProfile(p *Profile) {
	p.Status, p.admitsAt = "ACTIVE", time.Now().Add(s.settings.AdmissionLag)
	if p.unlisted {
		s.later(s.settings.ListLag, func() { s.locked(func() { p.unlisted = false }) })
	}
}

// Profiles returns the cluster's profiles, sorted by name.
func (s *Server) Profiles() []Profile {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Profile
	for _, name := range slices.Sorted(maps.Keys(s.profiles)) {
		p := *s.profiles[name]
		p.Tags = maps.Clone(p.Tags)
		all = append(all, p)
	}
	return all
}

// AddProfile adds a profile as another process would, with no validation and
// no recorded call. It is CREATING for the given time, then ACTIVE; or, if it
// has a Status, stays in that. One that is ACTIVE at once has no admission lag.
// Subnets default to the private ones.
func (s *Server) AddProfile(ctx context.Context, p Profile, creating time.Duration) error {
	if err := s.MapRole(ctx, p.RoleARN); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.Status == "" && creating > 0 {
		p.Status = "CREATING"
		s.later(creating, func() { s.locked(func() { s.activateProfile(&p) }) })
	}
	p.Status = cmp.Or(p.Status, "ACTIVE")
	s.store(&p)
	return nil
}

// EditProfile changes a profile that exists, for its status, tags or health.
func (s *Server) EditProfile(name string, edit func(*Profile)) {
	s.locked(func() { edit(s.profiles[name]) })
}

// DeleteProfile starts a deletion as another process would.
func (s *Server) DeleteProfile(name string) (err error) {
	s.locked(func() { _, err = s.deleteProfile(name) })
	return err
}

func (s *Server) store(p *Profile) {
	p.ARN, p.ClusterName, p.CreatedAt = s.arn("fargateprofile", p.Name, uuid()), s.config.Name, stamp()
	if len(p.Subnets) == 0 {
		p.Subnets = s.config.VPC.PrivateSubnets
	}
	if p.Tags = maps.Clone(p.Tags); p.Tags == nil {
		p.Tags = map[string]string{}
	}
	s.profiles[p.Name] = p
}

func (s *Server) routeProfiles() {
	const path = "/clusters/{cluster}/fargate-profiles"
	s.handle("POST "+path, "CreateFargateProfile", s.createProfile)
	s.handle("GET "+path, "ListFargateProfiles", func(r request) (object, error) {
		names := slices.DeleteFunc(slices.Collect(maps.Keys(s.profiles)), func(name string) bool { return s.profiles[name].unlisted })
		return s.page(r, "fargateProfileNames", names)
	})
	s.handle("GET "+path+"/{name}", "DescribeFargateProfile", func(r request) (object, error) {
		p, err := s.profile(r.PathValue("name"))
		return object{"fargateProfile": p}, err
	})
	s.handle("DELETE "+path+"/{name}", "DeleteFargateProfile", func(r request) (object, error) {
		p, err := s.deleteProfile(r.PathValue("name"))
		return object{"fargateProfile": p}, err
	})
}

func (s *Server) profile(name string) (*Profile, error) {
	if p := s.profiles[name]; p != nil {
		return p, nil
	}
	return nil, notFound("No Fargate Profile found with name: %s.", name)
}

// conflict is EKS's rule of one profile operation per cluster at a time.
func (s *Server) conflict(verb, name string) error {
	if s.cluster.Status == "UPDATING" {
		return inUse("Cannot %s Fargate Profile %s because cluster %s currently has an update in progress", verb, name, s.config.Name)
	}
	for _, other := range s.profiles {
		if other.Status == "CREATING" || other.Status == "DELETING" {
			return inUse("Cannot %s Fargate Profile %s because cluster %s currently has Fargate profile %s in status %s",
				verb, name, s.config.Name, other.Name, other.Status)
		}
	}
	return nil
}

var internalFailure = Health{Issues: []Issue{{Code: "InternalFailure", Message: "Amazon EKS could not complete the operation."}}}

func (s *Server) createProfile(r request) (object, error) {
	var in struct {
		Profile
		ClientRequestToken string
	}
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	p, readyAt, cluster, vpc := &in.Profile, time.Now().Add(s.settings.ProfileCreate), s.cluster, s.cluster.VPC.VPCID
	if err := validate(p); err != nil {
		return nil, err
	}
	accountErr := s.unlocked(func(ctx context.Context) error { return checkAccount(ctx, p, vpc) })
	if s.cluster != cluster {
		return nil, notFound("No cluster found for name: %s.", s.config.Name)
	}
	if existing := s.profiles[p.Name]; existing != nil {
		if existing.token != "" && existing.token == in.ClientRequestToken {
			return object{"fargateProfile": existing}, nil
		}
		return nil, inUse("A Fargate Profile already exists with this name in this cluster.")
	}
	if s.cluster.Status != "ACTIVE" && s.cluster.Status != "UPDATING" {
		return nil, failure(http.StatusBadRequest, "InvalidRequestException", "Cluster '%s' is not in ACTIVE status", s.config.Name)
	}
	if err := s.conflict("create", p.Name); err != nil {
		return nil, err
	}
	if len(s.profiles) >= 10 {
		return nil, failure(http.StatusBadRequest, "ResourceLimitExceededException",
			"Cluster %s already has the maximum of 10 Fargate profiles", s.config.Name)
	}
	if s.settings.IAMLag > 0 {
		s.settings.IAMLag--
		return nil, errUntrusted
	}
	if accountErr != nil {
		return nil, accountErr
	}
	p.Status, p.token, p.unlisted = "CREATING", in.ClientRequestToken, s.settings.ListLag > 0
	s.store(p)
	fail := s.settings.FailCreate
	s.later(0, func() {
		// EKS's access to the cluster survives a restart of the API server.
		ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
		defer cancel()
		err := sandbox.Poll(ctx, func() error { return s.MapRole(ctx, p.RoleARN) })
		sandbox.Sleep(s.ctx, time.Until(readyAt))
		s.locked(func() {
			if s.activateProfile(p); fail || err != nil {
				p.Status, p.Health = "CREATE_FAILED", internalFailure
			}
		})
	})
	return object{"fargateProfile": p}, nil
}

func (s *Server) deleteProfile(name string) (*Profile, error) {
	p, err := s.profile(name)
	if err != nil || p.Status == "DELETING" {
		return p, err
	}
	if err := s.conflict("Delete", name); err != nil {
		return nil, err
	}
	p.Status = "DELETING"
	fail, goneAt := s.settings.FailDelete, time.Now().Add(s.settings.ProfileDelete)
	s.later(0, func() {
		s.deletePods(name)
		sandbox.Sleep(s.ctx, time.Until(goneAt))
		s.locked(func() {
			if fail {
				p.Status, p.Health = "DELETE_FAILED", internalFailure
			} else if s.profiles[name] == p {
				delete(s.profiles, name)
			}
		})
	})
	return p, nil
}

// deletePods ignores disruption budgets, as EKS does. A cluster that is down
// does not hold the deletion up.
func (s *Server) deletePods(profile string) {
	pods, err := s.config.Client.CoreV1().Pods("").List(s.ctx, metav1.ListOptions{LabelSelector: profileLabel})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		if pod.Labels[profileLabel] == profile && pod.Spec.SchedulerName == schedulerName {
			_ = s.config.Client.CoreV1().Pods(pod.Namespace).Delete(s.ctx, pod.Name, metav1.DeleteOptions{})
		}
	}
}

package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/lab/cloud"
)

// AdminGroup is bound to cluster-admin. It stands for AmazonEKSClusterAdminPolicy.
const AdminGroup = "cluster-admins"

// AccessEntry lets an IAM principal into the cluster.
type AccessEntry struct {
	Principal   string    `json:"principalArn"`
	Type        string    `json:"type"`     // default: STANDARD
	Username    string    `json:"username"` // default: the caller's ARN
	Groups      []string  `json:"kubernetesGroups"`
	ARN         string    `json:"accessEntryArn"`
	ClusterName string    `json:"clusterName"`
	CreatedAt   Timestamp `json:"createdAt"`
	// Policies are the names of the associated access policies. They grant nothing in the lab.
	Policies []string `json:"-"`

	worksAt time.Time
	// associated are the policies that came through the API. The one for a cluster's administrators grants what AdminGroup has.
	associated []AccessPolicy
}

// PutAccessEntry adds or replaces an entry. It works after Settings.AccessDelay.
func (s *Server) PutAccessEntry(e AccessEntry) { s.locked(func() { s.putEntry(e) }) }

// RemoveAccessEntry locks a principal out at once.
func (s *Server) RemoveAccessEntry(principal string) {
	s.locked(func() { delete(s.entries, principal) })
}

func (s *Server) putEntry(e AccessEntry) {
	e.Type, e.ARN, e.ClusterName, e.CreatedAt = cmp.Or(e.Type, "STANDARD"), s.arn("access-entry", uuid()), s.config.Name, stamp()
	e.worksAt = e.CreatedAt.Add(s.settings.AccessDelay)
	s.entries[e.Principal] = &e
}

// Authenticate verifies an EKS token and maps its signer to a Kubernetes user.
func (s *Server) Authenticate(token string) (authenticationv1.UserInfo, error) {
	id, err := s.config.AWS.VerifyToken(token, s.config.Name, cmp.Or(s.Settings().TokenLifetime, 15*time.Minute))
	if err != nil {
		return authenticationv1.UserInfo{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.entries[id.Principal]
	if entry == nil || time.Now().Before(entry.worksAt) {
		return authenticationv1.UserInfo{}, errors.New("no access entry for " + id.Principal)
	}
	groups := entry.Groups
	if slices.ContainsFunc(entry.associated, func(p AccessPolicy) bool {
		return p.ARN == accessPolicyPrefix+"AmazonEKSClusterAdminPolicy"
	}) {
		groups = append(slices.Clone(groups), AdminGroup)
	}
	return authenticationv1.UserInfo{Username: cmp.Or(entry.Username, id.ARN), Groups: groups}, nil
}

// roleMapping is a row of aws-auth's mapRoles.
type roleMapping struct {
	RoleARN  string   `json:"rolearn"`
	Username string   `json:"username"`
	Groups   []string `json:"groups"`
}

// MapRole does what EKS does for a new profile's role: an access entry where
// the cluster has them, and a row in aws-auth where it reads that.
func (s *Server) MapRole(ctx context.Context, role string) error {
	row := roleMapping{
		withoutPath(role), "system:node:{{SessionName}}", []string{"system:bootstrappers", "system:nodes", "system:node-proxier"},
	}
	mode := s.authenticationMode()
	if strings.HasPrefix(mode, "API") {
		s.PutAccessEntry(AccessEntry{Principal: role, Type: "FARGATE_LINUX", Username: row.Username, Groups: row.Groups})
	}
	if !strings.HasSuffix(mode, "CONFIG_MAP") {
		return nil
	}
	auth, rows, err := s.awsAuth(ctx)
	if err != nil || slices.ContainsFunc(rows, func(r roleMapping) bool { return r.RoleARN == row.RoleARN }) {
		return err
	}
	return s.writeAWSAuth(ctx, auth, append(rows, row))
}

func (s *Server) writeAWSAuth(ctx context.Context, auth *corev1.ConfigMap, rows []roleMapping) error {
	text, err := yaml.Marshal(rows)
	if err != nil {
		return err
	}
	if auth.Data == nil {
		auth.Data = map[string]string{}
	}
	auth.Data["mapRoles"] = string(text)
	if client := s.config.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem); auth.UID == "" {
		_, err = client.Create(ctx, auth, metav1.CreateOptions{})
	} else {
		_, err = client.Update(ctx, auth, metav1.UpdateOptions{})
	}
	return err
}

// UnmapRole undoes MapRole, as someone does who writes aws-auth or the access
// entries anew.
func (s *Server) UnmapRole(ctx context.Context, role string) error {
	s.RemoveAccessEntry(role)
	auth, rows, err := s.awsAuth(ctx)
	if err != nil || auth.UID == "" {
		return err
	}
	return s.writeAWSAuth(ctx, auth, slices.DeleteFunc(rows, func(r roleMapping) bool { return r.RoleARN == withoutPath(role) }))
}

// withoutPath is the only form of a role's ARN that works in aws-auth.
func withoutPath(role string) string {
	account, _, _ := strings.Cut(role, ":role/")
	return account + ":role/" + cloud.RoleName(role)
}

// roleIsMapped asks aws-auth wherever the cluster reads it: an access entry
// does not make up for a lost row.
func (s *Server) roleIsMapped(ctx context.Context, role string) (mapped bool, err error) {
	if s.authenticationMode() == "API" {
		s.locked(func() { mapped = s.entries[role] != nil })
		return mapped, nil
	}
	_, rows, err := s.awsAuth(ctx)
	return slices.ContainsFunc(rows, func(r roleMapping) bool { return r.RoleARN == withoutPath(role) }), err
}

func (s *Server) authenticationMode() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster == nil {
		return ""
	}
	return s.cluster.Access.AuthenticationMode
}

func (s *Server) awsAuth(ctx context.Context) (auth *corev1.ConfigMap, rows []roleMapping, err error) {
	auth, err = s.config.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "aws-auth", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "aws-auth"}}, nil, nil
	}
	if err == nil {
		err = yaml.Unmarshal([]byte(auth.Data["mapRoles"]), &rows)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read aws-auth: %w", err)
	}
	return auth, rows, nil
}

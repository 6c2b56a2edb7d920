package lab

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/controlplane"
	"terraform-provider-preflight/internal/lab/eks"
)

// Identity is one user, with the same Kubernetes permissions by any of its
// credentials: AWS keys, bearer token or client certificate.
type Identity struct {
	Name        string
	AWS         cloud.Identity
	Token       string
	Certificate controlplane.KeyPair
	// Kubeconfig is the path of a file with the token, and the context "lab".
	Kubeconfig string

	lab *Lab
}

// NewIdentity adds a user who may do what the rules say, cluster-wide, and
// everything in AWS. With no rules it has only what any authenticated user has.
func (l *Lab) NewIdentity(ctx context.Context, name string, rules ...rbacv1.PolicyRule) (Identity, error) {
	id, err := l.newIdentity(name, name)
	if err != nil {
		return Identity{}, err
	}
	if l.EKS != nil {
		l.EKS.PutAccessEntry(eks.AccessEntry{Principal: id.AWS.Principal, Groups: []string{name}})
	}
	if len(rules) == 0 {
		return id, nil
	}
	if err := l.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}); err != nil {
		return Identity{}, err
	}
	if err := l.bind(ctx, name, name); err != nil {
		return Identity{}, err
	}
	return id, l.awaitRule(ctx, name, rules[0])
}

// OtherAccount returns an identity whose AWS account has no cluster.
func (l *Lab) OtherAccount() Identity {
	return Identity{Name: "stranger", AWS: l.AWS.NewUser(cloud.OtherAccount, "stranger"), lab: l}
}

func (l *Lab) newIdentity(name, group string) (Identity, error) {
	id := Identity{
		Name: name, AWS: l.AWS.NewUser(cloud.Account, name), Token: rand.Text(), Certificate: l.Plane.ClientCertificate(name, group),
		Kubeconfig: filepath.Join(l.dir, name+".kubeconfig"), lab: l,
	}
	l.secrets.users.Store(id.Token, authenticationv1.UserInfo{Username: name, Groups: []string{group}})
	l.secrets.add(id.Token)
	// One line of the key is found in any quoting of its PEM.
	l.secrets.add(strings.Split(string(id.Certificate.Key), "\n")[1])
	l.secrets.add(base64.StdEncoding.EncodeToString(id.Certificate.Key))
	return id, os.WriteFile(id.Kubeconfig, controlplane.Kubeconfig(l.Endpoint, l.CA, &clientcmdapi.AuthInfo{Token: id.Token}), 0o600)
}

func (l *Lab) bind(ctx context.Context, group, role string) error {
	return l.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: group},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: group}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
	})
}

// awaitRule waits for the authorizer's cache.
func (l *Lab) awaitRule(ctx context.Context, group string, rule rbacv1.PolicyRule) error {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{Groups: []string{group}}}
	if len(rule.Resources) == 0 {
		review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
	} else {
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
		}
		if len(rule.ResourceNames) > 0 {
			review.Spec.ResourceAttributes.Name = rule.ResourceNames[0]
		}
	}
	return Await(ctx, func() error {
		reply, err := l.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil && !reply.Status.Allowed {
			err = fmt.Errorf("the role of %s has no effect", group)
		}
		return err
	})
}

// Provider is a provider block: AWSArguments on EKS, else the kubeconfig.
func (id Identity) Provider() string {
	if id.lab.EKS != nil {
		return "provider \"preflight\" {\n" + id.AWSArguments() + "}\n"
	}
	return id.KubeconfigProvider()
}

// KubeconfigProvider is a provider block with the kubeconfig alone.
func (id Identity) KubeconfigProvider() string {
	return fmt.Sprintf("provider \"preflight\" {\n  kubernetes = { config_path = %q }\n}\n", id.Kubeconfig)
}

// AWSArguments are the region, keys and endpoints, as the body of a provider
// block. They suit hashicorp/aws too.
func (id Identity) AWSArguments() string {
	return fmt.Sprintf(`  region     = %q
  access_key = %q
  secret_key = %q
  endpoints {
    eks = %[4]q
    ec2 = %[4]q
    iam = %[4]q
    sts = %[4]q
    kms = %[4]q
    elb = %[4]q

    elbv2         = %[4]q
    logs          = %[4]q
    servicequotas = %[4]q
  }
`, cloud.Region, id.AWS.AccessKey, id.AWS.SecretKey, id.lab.AWS.URL)
}

// AWSEnv is the same as AWSArguments, as the SDK's environment variables.
func (id Identity) AWSEnv() []string {
	return []string{
		"AWS_REGION=" + cloud.Region, "AWS_ENDPOINT_URL=" + id.lab.AWS.URL,
		"AWS_ACCESS_KEY_ID=" + id.AWS.AccessKey, "AWS_SECRET_ACCESS_KEY=" + id.AWS.SecretKey,
	}
}

// RESTConfig connects with the token.
func (id Identity) RESTConfig() *rest.Config {
	return &rest.Config{Host: id.lab.Endpoint, BearerToken: id.Token, TLSClientConfig: rest.TLSClientConfig{CAData: id.lab.CA}}
}

// secrets are the credentials that the lab has issued or seen.
type secrets struct {
	users sync.Map // static token to authenticationv1.UserInfo
	mu    sync.Mutex
	seen  map[string]bool
}

func (s *secrets) add(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	if secret != "" {
		s.seen[secret] = true
	}
}

// addToken records an EKS token, and its signature, which would leak with the URL.
func (s *secrets) addToken(token string) {
	s.add(token)
	raw, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, cloud.TokenPrefix))
	if query, err := url.ParseQuery(string(raw)); err == nil {
		s.add(query.Get("X-Amz-Signature"))
	}
}

// Credentials returns every secret that must not leak: secret keys, session
// tokens, EKS tokens, users' tokens and keys, and service account tokens.
// Access key ids are not secret.
func (l *Lab) Credentials() []string {
	l.noteTokenSecrets()
	l.secrets.mu.Lock()
	defer l.secrets.mu.Unlock()
	return slices.Sorted(maps.Keys(l.secrets.seen))
}

// noteTokenSecrets records the present Secret tokens, if the cluster is up.
func (l *Lab) noteTokenSecrets() {
	list, err := l.Client.CoreV1().Secrets("").List(context.Background(),
		metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return
	}
	for _, secret := range list.Items {
		token := secret.Data[corev1.ServiceAccountTokenKey]
		l.secrets.add(string(token))
		l.secrets.add(base64.StdEncoding.EncodeToString(token))
	}
}

// RotateSigningKey makes the API server reject every service account token
// issued so far. It restarts the control plane; pods are left alone.
func (l *Lab) RotateSigningKey(ctx context.Context) error {
	l.noteTokenSecrets()
	return l.Plane.RotateSigningKey(ctx)
}

func (l *Lab) authenticate(token string) (authenticationv1.UserInfo, error) {
	if user, ok := l.secrets.users.Load(token); ok {
		return user.(authenticationv1.UserInfo), nil
	}
	if !l.options.EKS || !strings.HasPrefix(token, cloud.TokenPrefix) {
		return authenticationv1.UserInfo{}, errors.New("unknown token")
	}
	l.secrets.addToken(token)
	return l.EKS.Authenticate(token)
}

func (l *Lab) rejected(token string) bool {
	if !strings.HasPrefix(token, cloud.TokenPrefix) {
		return false
	}
	_, err := l.authenticate(token)
	return err != nil
}

// Package cluster turns credentials into clients for one cluster: the AWS
// configuration, EKS tokens and kubeconfig files.
//
// Nothing here falls back to a default cluster. A provider that guessed
// localhost or ~/.kube/config would repair, or approve, the wrong one.
package cluster

import "time"

// Config holds the credentials for any number of clusters.
type Config struct {
	AWS AWSConfig
	// Kubernetes is the whole connection to a cluster that has no name, and
	// overrides EKS's field by field for one that has.
	Kubernetes KubeConfig
	// AwaitLogin makes a connection wait for an exec plugin that has a terminal to prompt on.
	AwaitLogin bool
	// Version is the program's, for the User-Agent.
	Version string
}

// AWSConfig overrides the SDK's environment and shared files.
type AWSConfig struct {
	Region, Profile             string
	AccessKey, SecretKey, Token string
	// AssumeRoles are assumed in order, each with the one before.
	AssumeRoles []AssumeRole
	WebIdentity *WebIdentity
	Endpoints   Endpoints
	// AllowedAccounts and ForbiddenAccounts guard against the credentials of another account.
	AllowedAccounts, ForbiddenAccounts []string
	ConfigFiles, CredentialsFiles      []string
	// MaxAttempts is the SDK's default when zero.
	MaxAttempts int
	RetryMode   string
	// FIPS and DualStack are the environment's when nil.
	FIPS, DualStack *bool
	STSRegion       string
	// CABundle is the path of a PEM file.
	CABundle                       string
	HTTPProxy, HTTPSProxy, NoProxy string
}

// Endpoints replaces the URLs of AWS services.
type Endpoints struct {
	EC2 string `tfsdk:"ec2"`
	EKS string `tfsdk:"eks"`
	IAM string `tfsdk:"iam"`
	STS string `tfsdk:"sts"`

	ELB           string `tfsdk:"elb"`
	ELBv2         string `tfsdk:"elbv2"`
	KMS           string `tfsdk:"kms"`
	Logs          string `tfsdk:"logs"`
	ServiceQuotas string `tfsdk:"servicequotas"`
}

// Session is what both ways of assuming a role have in common.
type Session struct {
	RoleARN, SessionName, Policy string
	PolicyARNs                   []string
	Duration                     time.Duration
}

// AssumeRole is one sts:AssumeRole call.
type AssumeRole struct {
	Session
	ExternalID, SourceIdentity string
	Tags                       map[string]string
	TransitiveTagKeys          []string
}

// WebIdentity is an sts:AssumeRoleWithWebIdentity call.
type WebIdentity struct {
	Session
	Token, TokenFile string
}

// KubeConfig says how to reach a Kubernetes API server. The certificates and the key are PEM.
type KubeConfig struct {
	// Kubectl finds the kubeconfig as kubectl does when ConfigPath is empty.
	Kubectl              bool   `tfsdk:"-"`
	ConfigPath           string `tfsdk:"config_path"`
	ConfigRaw            string `tfsdk:"config_raw"`
	ConfigContext        string `tfsdk:"config_context"`
	Host                 string `tfsdk:"host"`
	TLSServerName        string `tfsdk:"tls_server_name"`
	ProxyURL             string `tfsdk:"proxy_url"`
	Token                string `tfsdk:"token"`
	ClusterCACertificate string `tfsdk:"cluster_ca_certificate"`
	ClientCertificate    string `tfsdk:"client_certificate"`
	ClientKey            string `tfsdk:"client_key"`
	Insecure             bool   `tfsdk:"insecure"`
	Exec                 *Exec  `tfsdk:"-"`
}

// Exec is a credential plugin.
type Exec struct {
	APIVersion, Command string
	Args                []string
	Env                 map[string]string
}

// Target picks a cluster. Name is an EKS cluster's, or empty for the cluster
// that the KubeConfig reaches. An empty Region is the configured one.
type Target struct{ Name, Region string }

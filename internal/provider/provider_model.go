package provider

import (
	"cmp"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/fargate"
)

// providerModel is decoded with decodeConfig, and only once the whole block is known.
type providerModel struct {
	Region      string             `tfsdk:"region"`
	Profile     string             `tfsdk:"profile"`
	AccessKey   string             `tfsdk:"access_key"`
	SecretKey   string             `tfsdk:"secret_key"`
	Token       string             `tfsdk:"token"`
	Kubernetes  kubernetesModel    `tfsdk:"kubernetes"`
	AssumeRole  []assumeRoleModel  `tfsdk:"assume_role"`
	WebIdentity []webIdentityModel `tfsdk:"assume_role_with_web_identity"`
	DefaultTags []struct {
		Tags types.Map `tfsdk:"tags"`
	} `tfsdk:"default_tags"`
	IgnoreTags []struct {
		Keys        types.Set `tfsdk:"keys"`
		KeyPrefixes types.Set `tfsdk:"key_prefixes"`
	} `tfsdk:"ignore_tags"`
	Endpoints []cluster.Endpoints `tfsdk:"endpoints"`

	AllowTeardown types.Set `tfsdk:"allow_teardown"`
	DeleteVolumes types.Set `tfsdk:"delete_volumes"`

	AllowedAccounts   types.Set   `tfsdk:"allowed_account_ids"`
	ForbiddenAccounts types.Set   `tfsdk:"forbidden_account_ids"`
	ConfigFiles       types.List  `tfsdk:"shared_config_files"`
	CredentialsFiles  types.List  `tfsdk:"shared_credentials_files"`
	MaxRetries        types.Int64 `tfsdk:"max_retries"`
	RetryMode         string      `tfsdk:"retry_mode"`
	FIPS              types.Bool  `tfsdk:"use_fips_endpoint"`
	DualStack         types.Bool  `tfsdk:"use_dualstack_endpoint"`
	STSRegion         string      `tfsdk:"sts_region"`
	CABundle          string      `tfsdk:"custom_ca_bundle"`
	HTTPProxy         string      `tfsdk:"http_proxy"`
	HTTPSProxy        string      `tfsdk:"https_proxy"`
	NoProxy           string      `tfsdk:"no_proxy"`
}

type sessionModel struct {
	RoleARN     string       `tfsdk:"role_arn"`
	SessionName string       `tfsdk:"session_name"`
	Duration    types.String `tfsdk:"duration"`
	Policy      string       `tfsdk:"policy"`
	PolicyARNs  types.Set    `tfsdk:"policy_arns"`
}

type assumeRoleModel struct {
	sessionModel
	ExternalID        string    `tfsdk:"external_id"`
	SourceIdentity    string    `tfsdk:"source_identity"`
	Tags              types.Map `tfsdk:"tags"`
	TransitiveTagKeys types.Set `tfsdk:"transitive_tag_keys"`
}

type webIdentityModel struct {
	sessionModel
	Token     string `tfsdk:"web_identity_token"`
	TokenFile string `tfsdk:"web_identity_token_file"`
}

type kubernetesModel struct {
	cluster.KubeConfig
	Exec *struct {
		APIVersion string     `tfsdk:"api_version"`
		Command    string     `tfsdk:"command"`
		Args       types.List `tfsdk:"args"`
		Env        types.Map  `tfsdk:"env"`
	} `tfsdk:"exec"`
}

func (m providerModel) config(version string) cluster.Config {
	aws := cluster.AWSConfig{
		Region:            m.Region,
		Profile:           m.Profile,
		AccessKey:         m.AccessKey,
		SecretKey:         m.SecretKey,
		Token:             m.Token,
		AllowedAccounts:   stringSlice(m.AllowedAccounts.Elements()),
		ForbiddenAccounts: stringSlice(m.ForbiddenAccounts.Elements()),
		ConfigFiles:       stringSlice(m.ConfigFiles.Elements()),
		CredentialsFiles:  stringSlice(m.CredentialsFiles.Elements()),
		RetryMode:         m.RetryMode,
		FIPS:              m.FIPS.ValueBoolPointer(),
		DualStack:         m.DualStack.ValueBoolPointer(),
		STSRegion:         m.STSRegion,
		CABundle:          m.CABundle,
		HTTPProxy:         m.HTTPProxy,
		HTTPSProxy:        m.HTTPSProxy,
		NoProxy:           m.NoProxy,
	}
	if !m.MaxRetries.IsNull() {
		aws.MaxAttempts = int(m.MaxRetries.ValueInt64()) + 1
	}
	for _, r := range m.AssumeRole {
		// As in hashicorp/aws, a block without a role is ignored, so that modules can make it optional.
		if r.RoleARN == "" {
			continue
		}
		aws.AssumeRoles = append(aws.AssumeRoles, cluster.AssumeRole{
			Session:           r.session(),
			ExternalID:        r.ExternalID,
			SourceIdentity:    r.SourceIdentity,
			Tags:              stringMap(r.Tags),
			TransitiveTagKeys: stringSlice(r.TransitiveTagKeys.Elements()),
		})
	}
	for _, w := range m.WebIdentity {
		aws.WebIdentity = &cluster.WebIdentity{Session: w.session(), Token: w.Token, TokenFile: w.TokenFile}
	}
	for _, e := range m.Endpoints {
		aws.Endpoints = cluster.Endpoints{
			EC2: cmp.Or(e.EC2, aws.Endpoints.EC2),
			EKS: cmp.Or(e.EKS, aws.Endpoints.EKS),
			IAM: cmp.Or(e.IAM, aws.Endpoints.IAM),
			STS: cmp.Or(e.STS, aws.Endpoints.STS),

			ELB:           cmp.Or(e.ELB, aws.Endpoints.ELB),
			ELBv2:         cmp.Or(e.ELBv2, aws.Endpoints.ELBv2),
			KMS:           cmp.Or(e.KMS, aws.Endpoints.KMS),
			Logs:          cmp.Or(e.Logs, aws.Endpoints.Logs),
			ServiceQuotas: cmp.Or(e.ServiceQuotas, aws.Endpoints.ServiceQuotas),
		}
	}
	kube := m.Kubernetes.KubeConfig
	if e := m.Kubernetes.Exec; e != nil {
		kube.Exec = &cluster.Exec{APIVersion: e.APIVersion, Command: e.Command, Args: stringSlice(e.Args.Elements()), Env: stringMap(e.Env)}
	}
	return cluster.Config{AWS: aws, Kubernetes: kube, Version: version}
}

func (m providerModel) defaultTags() map[string]string {
	if len(m.DefaultTags) == 0 {
		return nil
	}
	return stringMap(m.DefaultTags[0].Tags)
}

func (m sessionModel) session() cluster.Session {
	return cluster.Session{
		RoleARN:     m.RoleARN,
		SessionName: m.SessionName,
		Policy:      m.Policy,
		PolicyARNs:  stringSlice(m.PolicyARNs.Elements()),
		Duration:    durationOr(m.Duration, 0),
	}
}

func (m providerModel) ignoredTags() fargate.IgnoredTags {
	if len(m.IgnoreTags) == 0 {
		return fargate.IgnoredTags{}
	}
	return fargate.IgnoredTags{
		Keys:     stringSlice(m.IgnoreTags[0].Keys.Elements()),
		Prefixes: stringSlice(m.IgnoreTags[0].KeyPrefixes.Elements()),
	}
}

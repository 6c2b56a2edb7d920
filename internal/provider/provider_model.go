package provider

import (
	"cmp"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-preflight/internal/cluster"
)

type providerModel struct {
	Region      types.String       `tfsdk:"region"`
	Profile     types.String       `tfsdk:"profile"`
	AccessKey   types.String       `tfsdk:"access_key"`
	SecretKey   types.String       `tfsdk:"secret_key"`
	Token       types.String       `tfsdk:"token"`
	Kubernetes  *kubernetesModel   `tfsdk:"kubernetes"`
	AssumeRole  []assumeRoleModel  `tfsdk:"assume_role"`
	WebIdentity []webIdentityModel `tfsdk:"assume_role_with_web_identity"`
	DefaultTags []struct {
		Tags types.Map `tfsdk:"tags"`
	} `tfsdk:"default_tags"`
	Endpoints []struct {
		EC2 types.String `tfsdk:"ec2"`
		EKS types.String `tfsdk:"eks"`
		IAM types.String `tfsdk:"iam"`
		STS types.String `tfsdk:"sts"`
	} `tfsdk:"endpoints"`
}

type sessionModel struct {
	RoleARN     types.String `tfsdk:"role_arn"`
	SessionName types.String `tfsdk:"session_name"`
	Duration    types.String `tfsdk:"duration"`
	Policy      types.String `tfsdk:"policy"`
	PolicyARNs  types.Set    `tfsdk:"policy_arns"`
}

type assumeRoleModel struct {
	sessionModel
	ExternalID        types.String `tfsdk:"external_id"`
	SourceIdentity    types.String `tfsdk:"source_identity"`
	Tags              types.Map    `tfsdk:"tags"`
	TransitiveTagKeys types.Set    `tfsdk:"transitive_tag_keys"`
}

type webIdentityModel struct {
	sessionModel
	Token     types.String `tfsdk:"web_identity_token"`
	TokenFile types.String `tfsdk:"web_identity_token_file"`
}

type kubernetesModel struct {
	ConfigPath           types.String `tfsdk:"config_path"`
	ConfigRaw            types.String `tfsdk:"config_raw"`
	ConfigContext        types.String `tfsdk:"config_context"`
	Host                 types.String `tfsdk:"host"`
	Token                types.String `tfsdk:"token"`
	ClusterCACertificate types.String `tfsdk:"cluster_ca_certificate"`
	ClientCertificate    types.String `tfsdk:"client_certificate"`
	ClientKey            types.String `tfsdk:"client_key"`
	TLSServerName        types.String `tfsdk:"tls_server_name"`
	ProxyURL             types.String `tfsdk:"proxy_url"`
	Insecure             types.Bool   `tfsdk:"insecure"`
	Exec                 *struct {
		APIVersion types.String `tfsdk:"api_version"`
		Command    types.String `tfsdk:"command"`
		Args       types.List   `tfsdk:"args"`
		Env        types.Map    `tfsdk:"env"`
	} `tfsdk:"exec"`
}

func (m providerModel) config(version string) cluster.Config {
	aws := cluster.AWSConfig{
		Region:    m.Region.ValueString(),
		Profile:   m.Profile.ValueString(),
		AccessKey: m.AccessKey.ValueString(),
		SecretKey: m.SecretKey.ValueString(),
		Token:     m.Token.ValueString(),
	}
	for _, r := range m.AssumeRole {
		// As in hashicorp/aws, a block with no role is none, so modules can make it optional.
		if r.RoleARN.ValueString() == "" {
			continue
		}
		aws.AssumeRoles = append(aws.AssumeRoles, cluster.AssumeRole{
			Session:           r.session(),
			ExternalID:        r.ExternalID.ValueString(),
			SourceIdentity:    r.SourceIdentity.ValueString(),
			Tags:              stringMap(r.Tags),
			TransitiveTagKeys: stringSlice(r.TransitiveTagKeys),
		})
	}
	for _, w := range m.WebIdentity {
		aws.WebIdentity = &cluster.WebIdentity{Session: w.session(), Token: w.Token.ValueString(), TokenFile: w.TokenFile.ValueString()}
	}
	for _, e := range m.Endpoints {
		aws.Endpoints = cluster.Endpoints{
			EC2: cmp.Or(e.EC2.ValueString(), aws.Endpoints.EC2),
			EKS: cmp.Or(e.EKS.ValueString(), aws.Endpoints.EKS),
			IAM: cmp.Or(e.IAM.ValueString(), aws.Endpoints.IAM),
			STS: cmp.Or(e.STS.ValueString(), aws.Endpoints.STS),
		}
	}
	return cluster.Config{AWS: aws, Kubernetes: m.Kubernetes.config(), Version: version}
}

func (m providerModel) defaultTags() map[string]string {
	if len(m.DefaultTags) == 0 {
		return nil
	}
	return stringMap(m.DefaultTags[0].Tags)
}

func (m sessionModel) session() cluster.Session {
	return cluster.Session{
		RoleARN:     m.RoleARN.ValueString(),
		SessionName: m.SessionName.ValueString(),
		Policy:      m.Policy.ValueString(),
		PolicyARNs:  stringSlice(m.PolicyARNs),
		Duration:    durationOr(m.Duration, 0),
	}
}

func (m *kubernetesModel) config() cluster.KubeConfig {
	if m == nil {
		return cluster.KubeConfig{}
	}
	config := cluster.KubeConfig{
		ConfigPath:           m.ConfigPath.ValueString(),
		ConfigRaw:            m.ConfigRaw.ValueString(),
		ConfigContext:        m.ConfigContext.ValueString(),
		Host:                 m.Host.ValueString(),
		Token:                m.Token.ValueString(),
		ClusterCACertificate: m.ClusterCACertificate.ValueString(),
		ClientCertificate:    m.ClientCertificate.ValueString(),
		ClientKey:            m.ClientKey.ValueString(),
		TLSServerName:        m.TLSServerName.ValueString(),
		ProxyURL:             m.ProxyURL.ValueString(),
		Insecure:             m.Insecure.ValueBool(),
	}
	if e := m.Exec; e != nil {
		config.Exec = &cluster.Exec{
			APIVersion: e.APIVersion.ValueString(),
			Command:    e.Command.ValueString(),
			Args:       stringSlice(e.Args),
			Env:        stringMap(e.Env),
		}
	}
	return config
}

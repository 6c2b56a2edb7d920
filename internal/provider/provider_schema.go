package provider

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func providerSchema() schema.Schema {
	atMostOne := []validator.List{listvalidator.SizeAtMost(1)}
	return schema.Schema{
		MarkdownDescription: "Brings a new Kubernetes cluster to health and blocks until it works. When it cannot, the error names the " +
			"root cause and the fix.",
		Attributes: map[string]schema.Attribute{
			"region":  optionalString("AWS region. Default: `AWS_REGION`, or the profile's."),
			"profile": optionalString("Profile in the shared AWS configuration. Default: `AWS_PROFILE`."),
			"access_key": sensitiveString("AWS access key. " +
				"Default: the AWS SDK's chain of environment, shared files, web identity, container and instance role."),
			"secret_key": sensitiveString("AWS secret key that goes with `access_key`."),
			"token":      sensitiveString("AWS session token that goes with `access_key`."),
			"kubernetes": kubernetesSchema(),

			"allow_teardown": optionalSet("Names of the `preflight_teardown` resources that may delete objects when they are destroyed. "+
				"Set it for one run only. `PREFLIGHT_ALLOW_TEARDOWN` adds more, with commas between them. Default: none.",
				teardownNameRule),
			"delete_volumes": optionalSet("Names of those that, if allowed, also delete the volumes that are not retained, with their "+
				"data. `PREFLIGHT_DELETE_VOLUMES` adds more. Default: none.", teardownNameRule),

			"allowed_account_ids": optionalSet("The only AWS accounts whose credentials may be used. Default: any.", accountRule,
				setvalidator.ConflictsWith(path.MatchRoot("forbidden_account_ids"))),
			"forbidden_account_ids": optionalSet("AWS accounts whose credentials must not be used. Default: none.", accountRule),
			"shared_config_files": schema.ListAttribute{
				Optional:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "Paths of the shared configuration. Default: `AWS_CONFIG_FILE`, or `~/.aws/config`.",
			},
			"shared_credentials_files": schema.ListAttribute{
				Optional:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "Paths of the shared credentials. Default: `AWS_SHARED_CREDENTIALS_FILE`, or `~/.aws/credentials`.",
			},
			"max_retries": schema.Int64Attribute{
				Optional:   true,
				Validators: []validator.Int64{int64validator.AtLeast(0)},
				MarkdownDescription: "How often the AWS SDK repeats a call that failed. A wait tries again in any case. Default: " +
					"`AWS_MAX_ATTEMPTS` less one, or 2.",
			},
			"retry_mode": optionalString("`standard` or `adaptive`. Default: `AWS_RETRY_MODE`, or `standard`.",
				stringvalidator.OneOf("standard", "adaptive")),
			"use_fips_endpoint": schema.BoolAttribute{
				Optional:            true,
				MarkdownDescription: "Use FIPS endpoints, for services whose URL is not set. Default: `AWS_USE_FIPS_ENDPOINT`.",
			},
			"use_dualstack_endpoint": schema.BoolAttribute{
				Optional: true,
				MarkdownDescription: "Use dual-stack endpoints, for services whose URL is not set. Default: " +
					"`AWS_USE_DUALSTACK_ENDPOINT`.",
			},
			"sts_region":       optionalString("Region of STS, for `assume_role` and the account's id. Default: the cluster's."),
			"custom_ca_bundle": optionalString("Path of a PEM file with the CAs to trust for AWS. Default: `AWS_CA_BUNDLE`."),
			"http_proxy":       proxyAttribute("Proxy for HTTP to AWS, and for HTTPS if that has none. Default: `HTTP_PROXY`."),
			"https_proxy": proxyAttribute(
				"Proxy for HTTPS to AWS. The Kubernetes API has `kubernetes.proxy_url`. Default: `HTTPS_PROXY`."),
			"no_proxy": optionalString("AWS hosts to reach without a proxy, separated by commas. Default: `NO_PROXY`."),
		},
		Blocks: map[string]schema.Block{
			"assume_role": schema.ListNestedBlock{
				MarkdownDescription: "A role to assume. Several blocks form a chain, in order.",
				NestedObject: schema.NestedBlockObject{Attributes: sessionSchema(map[string]schema.Attribute{
					"external_id":     optionalString("External id that the role's trust policy asks for."),
					"source_identity": optionalString("Source identity of the session."),
					"tags":            optionalMap("Session tags."),
					"transitive_tag_keys": schema.SetAttribute{
						Optional:            true,
						ElementType:         types.StringType,
						MarkdownDescription: "Session tags that pass on to later roles.",
					},
				})},
			},
			"assume_role_with_web_identity": schema.ListNestedBlock{
				MarkdownDescription: "A role to assume with an OpenID Connect token, before any `assume_role`.",
				Validators:          atMostOne,
				NestedObject: schema.NestedBlockObject{Attributes: sessionSchema(map[string]schema.Attribute{
					"web_identity_token":      sensitiveString("The token."),
					"web_identity_token_file": optionalString("File that holds the token. Default: `AWS_WEB_IDENTITY_TOKEN_FILE`."),
				})},
			},
			"default_tags": schema.ListNestedBlock{
				MarkdownDescription: "Tags for every Fargate profile.",
				Validators:          atMostOne,
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"tags": optionalMap("The tags. A resource's own tag of the same key wins."),
				}},
			},
			"ignore_tags": schema.ListNestedBlock{
				MarkdownDescription: "Tags that others put on a Fargate profile. They are neither reported as drift nor removed.",
				Validators:          atMostOne,
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"keys":         optionalSet("Whole keys.", notEmpty),
					"key_prefixes": optionalSet("Beginnings of keys.", notEmpty),
				}},
			},
			"endpoints": schema.ListNestedBlock{
				MarkdownDescription: "URLs of AWS services. Default: `AWS_ENDPOINT_URL` and its per-service forms, else AWS's own.",
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"ec2": optionalString("URL of EC2."),
					"eks": optionalString("URL of EKS."),
					"iam": optionalString("URL of IAM."),
					"sts": optionalString("URL of STS. EKS tokens are still signed for the real STS, because EKS accepts no other."),

					"elb":           optionalString("URL of Classic Load Balancers."),
					"elbv2":         optionalString("URL of the other load balancers."),
					"kms":           optionalString("URL of KMS."),
					"logs":          optionalString("URL of CloudWatch Logs."),
					"servicequotas": optionalString("URL of Service Quotas."),
				}},
			},
		},
	}
}

func sessionSchema(own map[string]schema.Attribute) map[string]schema.Attribute {
	return merge(own, map[string]schema.Attribute{
		"role_arn":     optionalString("ARN of the role."),
		"session_name": optionalString("Name of the session. Default: generated."),
		"duration": optionalString("Length of the session, such as `1h`. It is renewed when it ends. Default: the AWS SDK's.",
			positiveDuration),
		"policy": optionalString("IAM policy, as JSON, that narrows the session."),
		"policy_arns": schema.SetAttribute{
			Optional:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "Managed policies that narrow the session.",
		},
	})
}

func kubernetesSchema() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true,
		MarkdownDescription: "How to reach a Kubernetes API server of any distribution. " +
			"With a `cluster_name`, these override EKS's endpoint, CA and token field by field. " +
			"With neither, the kubeconfig that `KUBE_CONFIG_PATH` names is used.",
		Attributes: map[string]schema.Attribute{
			"config_path": optionalString("Path of a kubeconfig.",
				stringvalidator.ConflictsWith(path.MatchRelative().AtParent().AtName("config_raw"))),
			"config_raw":             sensitiveString("Content of a kubeconfig."),
			"config_context":         optionalString("Context of the kubeconfig. Default: its current one."),
			"host":                   optionalString("URL of the API server."),
			"token":                  sensitiveString("Bearer token."),
			"cluster_ca_certificate": optionalString("CA that the server's certificate must come from, as PEM."),
			"client_certificate":     optionalString("Client certificate, as PEM."),
			"client_key":             sensitiveString("Key of the client certificate, as PEM."),
			"tls_server_name":        optionalString("Name to expect in the server's certificate. Default: the host's."),
			"proxy_url": optionalString(
				"`http`, `https` or `socks5` proxy for the Kubernetes API. On its own it reaches a private EKS endpoint."),
			"insecure": schema.BoolAttribute{
				Optional:            true,
				MarkdownDescription: "Do not verify the server's certificate. Default: `false`.",
			},
			"exec": schema.SingleNestedAttribute{
				Optional:            true,
				MarkdownDescription: "Credential plugin to run.",
				Attributes: map[string]schema.Attribute{
					"api_version": schema.StringAttribute{
						Required:            true,
						MarkdownDescription: "Such as `client.authentication.k8s.io/v1`.",
					},
					"command": schema.StringAttribute{Required: true, MarkdownDescription: "The program."},
					"args":    schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "Its arguments."},
					"env": schema.MapAttribute{
						Optional:            true,
						Sensitive:           true,
						ElementType:         types.StringType,
						MarkdownDescription: "Variables added to its environment.",
					},
				},
			},
		},
	}
}

func sensitiveString(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
}

var accountID = regexp.MustCompile(`^\d{12}$`)

var accountRule = stringRule{"account id", func(s string) error {
	if !accountID.MatchString(s) {
		return fmt.Errorf("%q is not 12 digits", s)
	}
	return nil
}}

// proxyAttribute is sensitive, and its error quotes nothing, because the URL may hold a password.
func proxyAttribute(description string) schema.Attribute {
	return schema.StringAttribute{
		Optional:            true,
		Sensitive:           true,
		MarkdownDescription: description,
		Validators: []validator.String{
			stringRule{"proxy", func(s string) error {
				if !strings.Contains(s, "://") {
					s = "http://" + s
				}
				if _, err := url.Parse(s); err != nil {
					return errors.New("must be a URL or host:port")
				}
				return nil
			}},
		},
	}
}

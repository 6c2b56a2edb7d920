package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
)

// awsRequestTimeout bounds one attempt; by default the SDK waits for ever.
const awsRequestTimeout = 30 * time.Second

// AWS is the clients for one account and region.
type AWS struct {
	Region string
	EC2    *EC2
	EKS    *eks.Client
	IAM    *IAM
	ELB    ELB
	ELBv2  ELBv2
	KMS    KMS
	Logs   Logs
	Quotas Quotas

	sts         *sts.Client
	credentials aws.CredentialsProvider
	caller      atomic.Pointer[string]
}

func newAWS(ctx context.Context, c AWSConfig, region string) (*AWS, error) {
	options, err := c.loadOptions(region)
	if err != nil {
		return nil, misconfigured(err)
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, misconfigured(fmt.Errorf("load the AWS configuration: %w", err))
	}
	if cfg.Region == "" {
		return nil, misconfigured(errors.New("no AWS region: set region, or AWS_REGION"))
	}

	if c.WebIdentity != nil {
		cfg.Credentials = cached(c.WebIdentity.provider(newSTS(cfg, c)))
	}
	for _, role := range c.AssumeRoles {
		cfg.Credentials = cached(role.provider(newSTS(cfg, c)))
	}
	cfg.Credentials = withSTSRetries(cfg.Credentials)
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, credentialsError(ctx, err)
	}
	account := newClients(cfg, c)
	if err := account.requireAllowed(ctx, c); err != nil {
		return nil, err
	}
	return account, nil
}

// requireAllowed fails unless the credentials are known to be of an account that c allows.
func (a *AWS) requireAllowed(ctx context.Context, c AWSConfig) error {
	if len(c.AllowedAccounts)+len(c.ForbiddenAccounts) == 0 {
		return nil
	}
	caller, err := a.Caller(ctx)
	if BadCredentials(err) {
		return rejected(err)
	} else if err != nil {
		return err
	}
	switch principal, err := arn.Parse(caller); {
	case err != nil:
		return fmt.Errorf("STS gave the caller %q: %w", caller, err)
	case slices.Contains(c.ForbiddenAccounts, principal.AccountID):
		return misconfigured(fmt.Errorf("the credentials are of AWS account %s, which is in forbidden_account_ids", principal.AccountID))
	case len(c.AllowedAccounts) > 0 && !slices.Contains(c.AllowedAccounts, principal.AccountID):
		return misconfigured(fmt.Errorf("the credentials are of AWS account %s, which is not in allowed_account_ids", principal.AccountID))
	}
	return nil
}

func credentialsError(ctx context.Context, err error) error {
	switch {
	case stsBusy(err):
		return fmt.Errorf("get AWS credentials while STS is throttling or failing (%s): try again later", Brief(err))
	case ctx.Err() != nil:
		return fmt.Errorf("get AWS credentials: %w", err)
	case BadCredentials(err):
		return rejected(err)
	case ErrorCode(err) != "":
		return misconfigured(fmt.Errorf("AWS refused to assume the role (%s): check assume_role and the role's trust policy", Brief(err)))
	}
	return misconfigured(fmt.Errorf("no AWS credentials were found: set access_key and secret_key, profile, or the AWS_* variables: %w",
		err))
}

func override(field **string, value string) {
	if value != "" {
		*field = &value
	}
}

// cached renews a session a minute early, so that a token signed with it does not expire at once.
func cached(p aws.CredentialsProvider) aws.CredentialsProvider {
	return aws.NewCredentialsCache(p, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
}

func (s Session) policyARNs() []ststypes.PolicyDescriptorType {
	var arns []ststypes.PolicyDescriptorType
	for _, arn := range s.PolicyARNs {
		arns = append(arns, ststypes.PolicyDescriptorType{Arn: &arn})
	}
	return arns
}

func (r AssumeRole) provider(client *sts.Client) aws.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(client, r.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration, o.PolicyARNs = r.SessionName, r.Duration, r.policyARNs()
		o.TransitiveTagKeys = r.TransitiveTagKeys
		override(&o.Policy, r.Policy)
		override(&o.ExternalID, r.ExternalID)
		override(&o.SourceIdentity, r.SourceIdentity)
		for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
			o.Tags = append(o.Tags, ststypes.Tag{Key: &key, Value: aws.String(r.Tags[key])})
		}
	})
}

func (w WebIdentity) provider(client *sts.Client) aws.CredentialsProvider {
	var token stscreds.IdentityTokenRetriever = literalToken(w.Token)
	if w.Token == "" {
		token = stscreds.IdentityTokenFile(cmp.Or(w.TokenFile, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")))
	}
	role := cmp.Or(w.RoleARN, os.Getenv("AWS_ROLE_ARN"))
	return stscreds.NewWebIdentityRoleProvider(client, role, token, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = cmp.Or(w.SessionName, os.Getenv("AWS_ROLE_SESSION_NAME"))
		o.Duration, o.PolicyARNs = w.Duration, w.policyARNs()
		override(&o.Policy, w.Policy)
	})
}

type literalToken string

func (t literalToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

// Caller returns the ARN of the principal that the credentials belong to.
func (a *AWS) Caller(ctx context.Context) (string, error) {
	if arn := a.caller.Load(); arn != nil {
		return *arn, nil
	}
	out, err := retrySTS(ctx, func(ctx context.Context) (*sts.GetCallerIdentityOutput, error) {
		return a.sts.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	})
	if err != nil {
		return "", fmt.Errorf("ask STS whose credentials these are: %w", err)
	}
	a.caller.Store(out.Arn)
	return aws.ToString(out.Arn), nil
}

// Describe returns the named EKS cluster, or an error that wraps ErrAbsent.
func (a *AWS) Describe(ctx context.Context, name string) (*ekstypes.Cluster, error) {
	out, err := a.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	switch {
	case ErrorCode(err) == "ResourceNotFoundException":
		return nil, fmt.Errorf("%w: %q in %s", ErrAbsent, name, a.Region)
	case BadCredentials(err):
		return nil, rejected(err)
	case err != nil:
		return nil, fmt.Errorf("describe EKS cluster %q: %w", name, err)
	case out.Cluster == nil:
		return nil, fmt.Errorf("describe EKS cluster %q: the reply is empty", name)
	}
	return out.Cluster, nil
}

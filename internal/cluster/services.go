package cluster

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/smithy-go/middleware"
)

// operation is a method of one of the SDK's clients. The types below hold those that we call, for the reason that EC2 does.
type operation[Input, Output, Options any] func(context.Context, *Input, ...func(*Options)) (*Output, error)

// KMS reads keys.
type KMS struct {
	DescribeKey  operation[kms.DescribeKeyInput, kms.DescribeKeyOutput, kms.Options]
	GetKeyPolicy operation[kms.GetKeyPolicyInput, kms.GetKeyPolicyOutput, kms.Options]
	ListGrants   operation[kms.ListGrantsInput, kms.ListGrantsOutput, kms.Options]
}

// Logs reads CloudWatch Logs.
type Logs struct {
	DescribeLogGroups operation[cloudwatchlogs.DescribeLogGroupsInput, cloudwatchlogs.DescribeLogGroupsOutput, cloudwatchlogs.Options]
}

// Quotas reads Service Quotas.
type Quotas struct {
	Applied operation[servicequotas.GetServiceQuotaInput, servicequotas.GetServiceQuotaOutput, servicequotas.Options]
	Default operation[servicequotas.GetAWSDefaultServiceQuotaInput, servicequotas.GetAWSDefaultServiceQuotaOutput, servicequotas.Options]
}

// ELB reads Classic Load Balancers.
type ELB struct {
	DescribeLoadBalancers operation[elb.DescribeLoadBalancersInput, elb.DescribeLoadBalancersOutput, elb.Options]
	DescribeTags          operation[elb.DescribeTagsInput, elb.DescribeTagsOutput, elb.Options]
}

// ELBv2 reads the other load balancers, and their target groups.
type ELBv2 struct {
	DescribeLoadBalancers operation[elbv2.DescribeLoadBalancersInput, elbv2.DescribeLoadBalancersOutput, elbv2.Options]
	DescribeTargetGroups  operation[elbv2.DescribeTargetGroupsInput, elbv2.DescribeTargetGroupsOutput, elbv2.Options]
	DescribeTags          operation[elbv2.DescribeTagsInput, elbv2.DescribeTagsOutput, elbv2.Options]
}

func newClients(cfg aws.Config, c AWSConfig) *AWS {
	keys := kms.NewFromConfig(cfg, func(o *kms.Options) {
		setEndpoint(&o.BaseEndpoint, c.Endpoints.KMS, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
	})
	logs := cloudwatchlogs.NewFromConfig(cfg, func(o *cloudwatchlogs.Options) {
		setEndpoint(&o.BaseEndpoint, c.Endpoints.Logs, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
	})
	quotas := servicequotas.NewFromConfig(cfg, func(o *servicequotas.Options) {
		setEndpoint(&o.BaseEndpoint, c.Endpoints.ServiceQuotas, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
	})
	classic := elb.NewFromConfig(cfg, func(o *elb.Options) {
		setEndpoint(&o.BaseEndpoint, c.Endpoints.ELB, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
	})
	balancers := elbv2.NewFromConfig(cfg, func(o *elbv2.Options) {
		setEndpoint(&o.BaseEndpoint, c.Endpoints.ELBv2, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
	})
	return &AWS{
		Region: cfg.Region,
		EC2: NewEC2(ec2.NewFromConfig(cfg, func(o *ec2.Options) {
			setEndpoint(&o.BaseEndpoint, c.Endpoints.EC2, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
		})),
		EKS: eks.NewFromConfig(cfg, func(o *eks.Options) {
			setEndpoint(&o.BaseEndpoint, c.Endpoints.EKS, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
		}),
		IAM: NewIAM(iam.NewFromConfig(cfg, func(o *iam.Options) {
			setEndpoint(&o.BaseEndpoint, c.Endpoints.IAM, &o.EndpointOptions.UseFIPSEndpoint, &o.EndpointOptions.UseDualStackEndpoint)
		})),
		ELB:         ELB{classic.DescribeLoadBalancers, classic.DescribeTags},
		ELBv2:       ELBv2{balancers.DescribeLoadBalancers, balancers.DescribeTargetGroups, balancers.DescribeTags},
		KMS:         KMS{keys.DescribeKey, keys.GetKeyPolicy, keys.ListGrants},
		Logs:        Logs{logs.DescribeLogGroups},
		Quotas:      Quotas{quotas.GetServiceQuota, quotas.GetAWSDefaultServiceQuota},
		sts:         newSTS(cfg, c),
		credentials: cfg.Credentials,
	}
}

// ErrOffline is the error of every call through the clients of Offline.
var ErrOffline = errors.New("no call to AWS is made")

// Offline returns clients that end each call before it has a request.
func Offline() *AWS {
	refuse := middleware.InitializeMiddlewareFunc("Offline", func(
		context.Context, middleware.InitializeInput, middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		return middleware.InitializeOutput{}, middleware.Metadata{}, ErrOffline
	})
	first := func(stack *middleware.Stack) error { return stack.Initialize.Add(refuse, middleware.Before) }
	return newClients(aws.Config{APIOptions: []func(*middleware.Stack) error{first}}, AWSConfig{})
}

package collect

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logstypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	quotatypes "github.com/aws/aws-sdk-go-v2/service/servicequotas/types"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/input"
)

func (c *awsClient) DescribeKey(ctx context.Context, id string) input.Fact[*kmstypes.KeyMetadata] {
	out, err := c.KMS.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &id})
	return orNil(c, "kms:DescribeKey", out, err, func(o *kms.DescribeKeyOutput) *kmstypes.KeyMetadata { return o.KeyMetadata })
}

func (c *awsClient) GetKeyPolicy(ctx context.Context, id string) input.Fact[*string] {
	out, err := c.KMS.GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: &id, PolicyName: new("default")})
	return result(c, "kms:GetKeyPolicy", out, err, func(o *kms.GetKeyPolicyOutput) *string { return o.Policy })
}

func (c *awsClient) ListGrants(ctx context.Context, id, grantee string) input.Fact[[]kmstypes.GrantListEntry] {
	out, err := c.KMS.ListGrants(ctx, &kms.ListGrantsInput{KeyId: &id, GranteePrincipal: &grantee})
	return result(c, "kms:ListGrants", out, err, func(o *kms.ListGrantsOutput) []kmstypes.GrantListEntry { return o.Grants })
}

func (c *awsClient) DescribeLogGroups(ctx context.Context, prefix string) input.Fact[[]logstypes.LogGroup] {
	out, err := c.Logs.DescribeLogGroups(ctx, &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: &prefix})
	return result(c, "logs:DescribeLogGroups", out, err, func(o *cloudwatchlogs.DescribeLogGroupsOutput) []logstypes.LogGroup {
		return o.LogGroups
	})
}

func (c *awsClient) GetServiceQuota(ctx context.Context, service, code string) input.Fact[*float64] {
	valueOf := func(quota *quotatypes.ServiceQuota) *float64 { return cmp.Or(quota, &quotatypes.ServiceQuota{}).Value }
	applied, err := c.Quotas.Applied(ctx, &servicequotas.GetServiceQuotaInput{ServiceCode: &service, QuotaCode: &code})
	if cluster.ErrorCode(err) != "NoSuchResourceException" {
		return result(c, "servicequotas:GetServiceQuota", applied, err, func(o *servicequotas.GetServiceQuotaOutput) *float64 {
			return valueOf(o.Quota)
		})
	}
	// Some quotas have no value for an account until it is raised.
	usual, err := c.Quotas.Default(ctx, &servicequotas.GetAWSDefaultServiceQuotaInput{ServiceCode: &service, QuotaCode: &code})
	return result(c, "servicequotas:GetAWSDefaultServiceQuota", usual, err,
		func(o *servicequotas.GetAWSDefaultServiceQuotaOutput) *float64 {
			return valueOf(o.Quota)
		})
}

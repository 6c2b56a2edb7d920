package planned

import (
	"cmp"
	"context"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"

	"terraform-provider-preflight/internal/input"
)

func (o overlay) DescribeLaunchTemplateVersions(ctx context.Context, id, version string) input.Fact[[]ec2types.LaunchTemplateVersion] {
	if data, ok := o.changes.Templates[id]; ok {
		return input.Known([]ec2types.LaunchTemplateVersion{{LaunchTemplateData: &data}})
	}
	return o.AWS.DescribeLaunchTemplateVersions(ctx, id, version)
}

func (o overlay) DescribeImages(ctx context.Context, id string) input.Fact[[]ec2types.Image] {
	if IsPlaceholder(id) {
		return Unknown[[]ec2types.Image]()
	}
	return o.AWS.DescribeImages(ctx, id)
}

func (o overlay) GetEbsEncryptionByDefault(ctx context.Context) input.Fact[bool] {
	if o.changes.VolumesHidden {
		return Unknown[bool]()
	}
	return o.AWS.GetEbsEncryptionByDefault(ctx)
}

func (o overlay) GetEbsDefaultKmsKeyID(ctx context.Context) input.Fact[string] {
	if o.changes.VolumesHidden {
		return Unknown[string]()
	}
	return o.AWS.GetEbsDefaultKmsKeyID(ctx)
}

func (o overlay) key(id string) *Key { return cmp.Or(o.changes.Keys[id], &Key{}) }

func (o overlay) DescribeKey(ctx context.Context, id string) input.Fact[*kmstypes.KeyMetadata] {
	key := o.changes.Keys[id]
	switch {
	case key == nil && IsPlaceholder(id):
		return Unknown[*kmstypes.KeyMetadata]()
	case key == nil || (!key.New && !key.Disabled && key.Policy == nil):
		return o.AWS.DescribeKey(ctx, id)
	case key.Disabled:
		return input.Known(&kmstypes.KeyMetadata{Arn: &id, KeyState: kmstypes.KeyStateDisabled})
	}
	return input.Known(&kmstypes.KeyMetadata{Arn: &id, KeyState: kmstypes.KeyStateEnabled})
}

func (o overlay) GetKeyPolicy(ctx context.Context, id string) input.Fact[*string] {
	if policy := o.key(id).Policy; policy != nil {
		return *policy
	}
	return o.AWS.GetKeyPolicy(ctx, id)
}

func (o overlay) ListGrants(ctx context.Context, id, grantee string) input.Fact[[]kmstypes.GrantListEntry] {
	switch {
	case o.key(id).Granted:
		return input.Known(make([]kmstypes.GrantListEntry, 1))
	case o.key(id).New:
		return input.Known[[]kmstypes.GrantListEntry](nil)
	}
	return o.AWS.ListGrants(ctx, id, grantee)
}

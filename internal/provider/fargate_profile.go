package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/fargate"
	"terraform-provider-preflight/internal/redact"
)

var (
	_ resource.ResourceWithConfigure      = (*profileResource)(nil)
	_ resource.ResourceWithValidateConfig = (*profileResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*profileResource)(nil)
	_ resource.ResourceWithImportState    = (*profileResource)(nil)
	_ resource.ResourceWithMoveState      = (*profileResource)(nil)
)

// profileCallTimeout bounds the requests of an apply that wait for nothing but
// the end of throttling.
const profileCallTimeout = 2 * time.Minute

// profileQueues holds a *fargate.Queue for each cluster.Identity. The framework
// makes a new resource value for every call, so they cannot live there.
var profileQueues sync.Map

type profileResource struct{ resourceSettings }

func newProfileResource() resource.Resource { return &profileResource{} }

func (r *profileResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_fargate_profile"
}

// connect makes sure of the cluster, and records its region and identity in m.
// The errors are those of cluster.AWS.Recognize.
func (r *profileResource) connect(ctx context.Context, m *profileModel) (fargate.Client, *ekstypes.Cluster, error) {
	bounded, cancel := context.WithTimeout(ctx, profileCallTimeout)
	defer cancel()
	target := m.target()
	account, err := r.connector.AWS(bounded, target.Region)
	if err != nil {
		return fargate.Client{}, nil, err
	}
	var described *ekstypes.Cluster
	err = fargate.Retry(bounded, func() (err error) {
		described, err = account.Recognize(bounded, target.Name, m.identity())
		return err
	})
	if m.identity() == "" && (err == nil || errors.Is(err, cluster.ErrGone)) {
		if mismatch := profileCheckAccount(bounded, account, m.ARN.ValueString()); mismatch != nil {
			err = mismatch
		}
	}
	if errors.Is(err, cluster.ErrGone) && m.ARN.ValueString() == "" && m.identity() == "" {
		// Nothing has gone: the profile is yet to be made or imported.
		err = fmt.Errorf("EKS has no cluster %q in %s: check cluster_name and region", target.Name, account.Region)
	}
	if err != nil {
		return fargate.Client{}, nil, err
	}
	identity := cluster.EKSIdentity(described)
	m.Region, m.ClusterIdentity = types.StringValue(account.Region), types.StringValue(string(identity))
	queue, _ := profileQueues.LoadOrStore(identity, &fargate.Queue{})
	return fargate.Client{
		EKS: account.EKS, Cluster: target.Name, Queue: queue.(*fargate.Queue),
		Progress: func(reason string) { tflog.Info(ctx, "Waiting for the Fargate profile: "+redact.Text(reason)) },
	}, described, nil
}

// profileCheckAccount stands in for the cluster's identity, which the state of a
// profile that has just been moved here lacks.
func profileCheckAccount(ctx context.Context, account *cluster.AWS, profileARN string) error {
	was, err := arn.Parse(profileARN)
	if err != nil {
		return nil
	}
	caller, err := account.Caller(ctx)
	if err != nil {
		return err
	}
	if now, _ := arn.Parse(caller); now.AccountID != was.AccountID {
		return &cluster.ConfigError{Err: fmt.Errorf("the state is of profile %s, but the credentials are for account %s: use credentials for account %s", was, now.AccountID, was.AccountID)}
	}
	return nil
}

func (r *profileResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	const failed = "Cannot create the Fargate profile"
	var m profileModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	client, described, err := r.connect(ctx, &m)
	if err == nil && (described.Status == ekstypes.ClusterStatusFailed || described.Status == ekstypes.ClusterStatusDeleting) {
		err = fmt.Errorf("EKS cluster %q is %s", aws.ToString(described.Name), described.Status)
	}
	if err != nil {
		addError(&resp.Diagnostics, failed, err)
		return
	}
	spec := fargate.Spec{
		Name: m.Name.ValueString(), Prefix: m.Prefix.ValueString(),
		RoleARN: m.RoleARN.ValueString(), Subnets: stringSlice(m.Subnets), Selectors: m.selectors(),
		Tags: m.allTags(r.defaultTags), Owner: fargate.NewOwner(), Adopt: m.AdoptExisting.ValueBool(),
	}
	created, err := client.Create(ctx, spec, m.timeout("create", profileCreateTimeout))
	if created != nil {
		m.setStatus(created.Profile)
		m.Owner, m.TagsAll = types.StringValue(spec.Owner), profileMap(spec.Tags)
		if m.Subnets.IsUnknown() {
			m.Subnets = profileSet(created.Subnets)
		}
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
	if err != nil {
		if created != nil {
			err = fmt.Errorf("%w. It is recorded in the state, so the next apply replaces it and a destroy removes it", err)
		}
		addError(&resp.Diagnostics, failed, err)
		return
	}
	if created.PreviousOwner != "" {
		resp.Diagnostics.AddWarning("Adopted another resource's Fargate profile", fmt.Sprintf(
			"Fargate profile %q belonged to another preflight_fargate_profile, or to an earlier instance of this one. Only this one will delete it now.", created.Name))
	}
	profileWarnOfIssues(created.Profile, &resp.Diagnostics)
}

func profileWarnOfIssues(p fargate.Profile, diags *diag.Diagnostics) {
	if len(p.Issues) > 0 {
		diags.AddWarning("The Fargate profile has health issues", sentence(fmt.Errorf("EKS reports of profile %q: %s", p.Name, p.Health())))
	}
}

// find returns the profile that the state is of, or an error that wraps
// fargate.ErrNotFound if the name has since passed to another resource's.
func (m profileModel) find(ctx context.Context, client fargate.Client) (fargate.Profile, error) {
	p, err := client.Get(ctx, m.Name.ValueString())
	owner := m.Owner.ValueString()
	if err == nil && (m.unconfirmed() && p.Owner() != owner || !m.Owner.IsNull() && p.ARN != m.ARN.ValueString() && p.OwnedByOther(owner)) {
		return fargate.Profile{}, fmt.Errorf("%w: the present %q is another", fargate.ErrNotFound, p.Name)
	}
	return p, err
}

func (r *profileResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m profileModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	importing := m.RoleARN.IsNull()
	if importing && !r.ready(&resp.Diagnostics) || r.unknown() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	var p fargate.Profile
	client, _, err := r.connect(ctx, &m)
	if err == nil {
		p, err = m.find(ctx, client)
	}
	switch {
	case errors.Is(err, fargate.ErrNotFound):
		resp.State.RemoveResource(ctx)
		return
	case err != nil && importing:
		addError(&resp.Diagnostics, "Cannot import the Fargate profile", err)
		return
	case err != nil:
		refreshFailed(ctx, err, resp)
		return
	}
	if m.Owner.IsNull() {
		m.Owner = types.StringValue(p.Owner())
	}
	if p.OwnedByOther(m.Owner.ValueString()) {
		resp.Diagnostics.AddWarning("Another resource has adopted this Fargate profile", fmt.Sprintf(
			"Fargate profile %q carries another owner's tag, so this resource will neither change nor delete it. Remove this resource, or import the profile again to own it.", p.Name))
	}
	m.setStatus(p)
	m.setArguments(p, r.defaultTags)
	profileWarnOfIssues(p, &resp.Diagnostics)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

// Update writes the tags. Every other change that reaches it is to the state alone.
func (r *profileResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m, state profileModel
	resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...)
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	tags := m.allTags(r.defaultTags)
	m.TagsAll = profileMap(tags)
	if !m.TagsAll.Equal(state.TagsAll) {
		if err := r.retag(ctx, state, tags); err != nil {
			addError(&resp.Diagnostics, "Cannot update the Fargate profile's tags", err)
			return
		}
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func (r *profileResource) retag(ctx context.Context, state profileModel, tags map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, profileCallTimeout)
	defer cancel()
	client, _, err := r.connect(ctx, &state)
	if err != nil {
		return err
	}
	p, err := state.find(ctx, client)
	if err != nil {
		return err
	}
	if p.OwnedByOther(state.Owner.ValueString()) {
		return fmt.Errorf("tag Fargate profile %q: %w, which adopted it", p.Name, fargate.ErrOtherOwner)
	}
	return client.SetTags(ctx, p, tags, state.Owner.ValueString())
}

func (r *profileResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m profileModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || !r.ready(&resp.Diagnostics) {
		return
	}
	client, _, err := r.connect(ctx, &m)
	if err == nil && m.unconfirmed() {
		bounded, cancel := context.WithTimeout(ctx, profileCallTimeout)
		defer cancel()
		_, err = m.find(bounded, client)
	}
	if err == nil {
		deletion := fargate.Deletion{Name: m.Name.ValueString(), Owner: m.Owner.ValueString(), Timeout: m.timeout("delete", profileDeleteTimeout)}
		if m.DrainOnDelete.ValueBool() {
			deletion.Prepare = func(ctx context.Context, p fargate.Profile) error {
				return r.drain(ctx, m, client, p, &resp.Diagnostics)
			}
		}
		err = client.Delete(ctx, deletion)
	}
	switch {
	case errors.Is(err, fargate.ErrOtherOwner):
		resp.Diagnostics.AddWarning("The Fargate profile was not deleted", fmt.Sprintf(
			"Fargate profile %s carries another owner's tag: another resource, or this one's replacement, has adopted it. It is forgotten here and keeps running.", m.Name))
	case err != nil && !errors.Is(err, cluster.ErrGone) && !errors.Is(err, fargate.ErrNotFound):
		addError(&resp.Diagnostics, "Cannot delete the Fargate profile", err)
	}
}

// drain fails only if it could see the pods and they did not arrive. A cluster
// that cannot be seen must not stop a destroy.
func (r *profileResource) drain(ctx context.Context, m profileModel, client fargate.Client, p fargate.Profile, diags *diag.Diagnostics) error {
	successors, err := client.Successors(ctx, p)
	if err == nil && len(successors) == 0 {
		return nil
	}
	var c *cluster.Cluster
	if err == nil {
		err = fargate.Retry(ctx, func() (err error) {
			c, err = r.connector.Connect(ctx, m.target())
			return err
		})
	}
	if err == nil {
		err = c.Ping(ctx)
	}
	if err == nil {
		if err = fargate.Drain(ctx, c.Kube, p.Name, successors, client.Progress); err != nil && !errors.Is(err, fargate.ErrCannotDrain) {
			return fmt.Errorf("%w. The profile is kept, so that its remaining pods go on serving. Apply again once they can move, "+
				"or stop them by deleting the profile outside Terraform", err)
		}
	}
	if err != nil && ctx.Err() == nil {
		diags.AddWarning("The Fargate profile was not drained",
			fmt.Sprintf("%s\n\nEKS stops the pods of %q all at once.", sentence(err), p.Name))
		return nil
	}
	return err
}

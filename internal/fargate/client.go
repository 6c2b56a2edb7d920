package fargate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"terraform-provider-preflight/internal/cluster"
)

// ErrNotFound means that EKS says there is no such profile, or no such cluster.
var ErrNotFound = errors.New("EKS has no such Fargate profile")

// API is the part of EKS that profiles need.
type API interface {
	eks.ListFargateProfilesAPIClient
	eks.DescribeFargateProfileAPIClient
	CreateFargateProfile(context.Context, *eks.CreateFargateProfileInput, ...func(*eks.Options)) (*eks.CreateFargateProfileOutput, error)
	DeleteFargateProfile(context.Context, *eks.DeleteFargateProfileInput, ...func(*eks.Options)) (*eks.DeleteFargateProfileOutput, error)
	TagResource(context.Context, *eks.TagResourceInput, ...func(*eks.Options)) (*eks.TagResourceOutput, error)
	UntagResource(context.Context, *eks.UntagResourceInput, ...func(*eks.Options)) (*eks.UntagResourceOutput, error)
}

// Client operates on the profiles of one cluster.
type Client struct {
	EKS     API
	Cluster string
	// Queue is shared by all clients of the cluster.
	Queue *Queue
	// Progress, if set, hears what an operation is waiting for when that changes.
	Progress func(string)
}

// Queue lets one create or delete run at a time, which is all that EKS allows a
// cluster. Only the one whose turn it is polls. The zero value is ready to use.
type Queue struct {
	once sync.Once
	turn chan struct{}
}

func (q *Queue) enter(ctx context.Context) (leave func(), err error) {
	q.once.Do(func() { q.turn = make(chan struct{}, 1) })
	select {
	case q.turn <- struct{}{}:
		return func() { <-q.turn }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the cluster's other profile operations: %w", ctx.Err())
	}
}

// singleAttempt turns off the SDK's retries. They would break the pace of a
// wait, and hide an attempt that may have succeeded behind one that was refused.
func singleAttempt(o *eks.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 }

// Get describes a profile, and outlasts throttling and server faults.
func (c Client) Get(ctx context.Context, name string) (profile Profile, err error) {
	err = Retry(ctx, func() error {
		profile, err = c.describe(ctx, name)
		return err
	})
	return profile, err
}

func (c Client) describe(ctx context.Context, name string, options ...func(*eks.Options)) (Profile, error) {
	out, err := c.EKS.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: &c.Cluster, FargateProfileName: &name}, options...)
	switch {
	case cluster.ErrorCode(err) == codeNotFound:
		return Profile{}, fmt.Errorf("%w: %q in cluster %q", ErrNotFound, name, c.Cluster)
	case err == nil && out.FargateProfile == nil:
		err = errEmptyReply
	case err == nil:
		return FromEKS(out.FargateProfile), nil
	}
	return Profile{}, fmt.Errorf("describe Fargate profile %q: %w", name, brief(err))
}

func (c Client) names(ctx context.Context) ([]string, error) {
	var names []string
	pages := eks.NewListFargateProfilesPaginator(c.EKS, &eks.ListFargateProfilesInput{ClusterName: &c.Cluster})
	for pages.HasMorePages() {
		err := Retry(ctx, func() error {
			page, err := pages.NextPage(ctx)
			if err == nil {
				names = append(names, page.FargateProfileNames...)
			}
			return brief(err)
		})
		if err != nil {
			return nil, fmt.Errorf("list the Fargate profiles of cluster %q: %w", c.Cluster, err)
		}
	}
	return names, nil
}

// Health describes the profile's health issues as the end of a sentence.
func (p Profile) Health() string {
	if len(p.Issues) == 0 {
		return "EKS gives no reason"
	}
	return strings.Join(p.Issues, "; ")
}

package collect

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/redact"
)

// awsClient implements input.AWS, and counts its calls.
type awsClient struct {
	*cluster.AWS
	cluster *string
	calls   atomic.Int32
}

func (c *awsClient) ForCluster(name string) input.AWS { return &awsClient{AWS: c.AWS, cluster: &name} }

func awsSourceOf(err error, action string) input.Source {
	switch {
	case err == nil:
		return input.Read
	case errors.Is(err, cluster.ErrOffline):
		return input.Source{State: input.NotCollected}
	case cluster.Denied(err):
		return input.Source{State: input.Forbidden, Detail: action}
	}
	return input.Source{State: input.Failed, Detail: action + ": " + redact.Text(cluster.Brief(err))}
}

// result takes a value out of a call's output.
func result[Out, V any](c *awsClient, action string, out *Out, err error, value func(*Out) V) input.Fact[V] {
	c.calls.Add(1)
	if err != nil {
		return input.Fact[V]{Source: awsSourceOf(err, action)}
	}
	return input.Known(value(out))
}

var notFoundCodes = []string{"ResourceNotFoundException", "NoSuchEntity", "NotFoundException"}

// orNil is result for an object that may not exist.
func orNil[Out, V any](c *awsClient, action string, out *Out, err error, value func(*Out) *V) input.Fact[*V] {
	fact := result(c, action, out, err, value)
	if code := cluster.ErrorCode(err); slices.Contains(notFoundCodes, code) {
		fact.Source = input.Read
	}
	return fact
}

// paginator is any of the SDK's.
type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Page, error)
}

func allPages[Page, Options, Item any](
	ctx context.Context, c *awsClient, action string, pages paginator[Page, Options], items func(*Page) []Item,
) input.Fact[[]Item] {
	var all []Item
	for pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		page := result(c, action, out, err, items)
		if err != nil {
			return page
		}
		all = append(all, page.Value...)
	}
	return input.Known(all)
}

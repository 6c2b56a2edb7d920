package collect

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/timeline"
)

// Stalls reads the refusals that a live cluster's events still record.
func Stalls(ctx context.Context, connector *cluster.Connector, target cluster.Target) (timeline.History, error) {
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c, err := connector.Connect(bounded, target)
	if err != nil {
		return timeline.History{}, err
	}
	if err := c.Ping(ctx); err != nil {
		return timeline.History{}, err
	}
	var builder timeline.Builder
	refusals := *input.Events.Kind
	refusals.FieldSelector = "reason=FailedCreate"
	_, err = Kubernetes(c.API).List(ctx, input.ListRequest{Kind: &refusals}, func(object metav1.Object) {
		refusals.Trim(object)
		builder.Add(object.(*corev1.Event))
	})
	history := timeline.History{Stalls: builder.Stalls()}
	if err == nil && len(history.Stalls) == 0 {
		history.NoEvents, err = hasNoEvents(ctx, c.API)
	}
	if err != nil {
		return timeline.History{}, fmt.Errorf("list events in all namespaces: %w", err)
	}
	return history, nil
}

func hasNoEvents(ctx context.Context, api *cluster.API) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	first, err := api.Kube.Events(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && len(first.Items) == 0, err
}

package rollout

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/model"
)

func (c Client) readPodsOn(ctx context.Context, profiles []string) (pods []*corev1.Pod, err error) {
	err = c.read(ctx, func(ctx context.Context) (err error) {
		pods, err = c.podsOn(ctx, profiles)
		return err
	})
	return pods, err
}

// Occupants returns the pods that run on the profiles, or are about to.
func (c Client) Occupants(ctx context.Context, profiles []string) (occupants []model.Occupant, err error) {
	pods, err := c.readPodsOn(ctx, profiles)
	for _, pod := range pods {
		if c.abandoned(ctx, pod) {
			continue
		}
		occupants = append(occupants, model.Occupant{
			Profile: profileOf(pod), Namespace: pod.Namespace, Labels: ownLabels(pod),
			Serving: model.PodReady(pod), Replaceable: workloadOf(pod).replicated,
		})
	}
	return occupants, err
}

// NodesOlderThan names the Fargate nodes whose kubelet has a lower minor version of Kubernetes.
func (c Client) NodesOlderThan(ctx context.Context, minor int) (sets.Set[string], error) {
	names := sets.New[string]()
	err := c.read(ctx, func(ctx context.Context) error {
		nodes, err := list(ctx, c.Kube.Nodes().List, metav1.ListOptions{LabelSelector: model.ComputeTypeKey + "=fargate"})
		if err != nil {
			return fmt.Errorf("list nodes: %w", err)
		}
		for _, node := range nodes.Items {
			if kubelet := model.Minor(node.Status.NodeInfo.KubeletVersion); kubelet > 0 && kubelet < minor {
				names.Insert(node.Name)
			}
		}
		return nil
	})
	return names, err
}

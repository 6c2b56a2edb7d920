package controllers

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/node"
)

// PoolLabel is on the nodes of a NodePool.
const PoolLabel = "karpenter.sh/nodepool"

const pool = `
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default, finalizers: [karpenter.k8s.aws/termination]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %s}
spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}}
`

const claim = `
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: %[1]s
  labels: {karpenter.sh/nodepool: %[2]s}
  finalizers: [karpenter.sh/termination]
  ownerReferences: [{apiVersion: karpenter.sh/v1, kind: NodePool, name: %[2]s, uid: %[3]s, blockOwnerDeletion: true}]
spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}
status: {nodeName: %[1]s, providerID: "aws:///%[4]s"}
`

// AddNode gives a NodePool, which it creates if need be, a node with its claim and its instance.
func (s *Set) AddNode(ctx context.Context, poolName, name string) error {
	if err := s.lab.Apply(ctx, fmt.Sprintf(pool, poolName)); err != nil {
		return err
	}
	owner, err := s.lab.Dynamic.Resource(nodePools.GroupVersionResource).Get(ctx, poolName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	instance := "none"
	if s.lab.EKS != nil {
		instance, err = cloud.NewWorker(ctx, cloud.Worker{
			Cluster: s.lab.ClusterName, Subnet: s.Subnets[0], RoleARN: s.lab.RoleARN, Image: "karpenter",
			Tags: map[string]string{PoolLabel: poolName, "karpenter.sh/nodeclaim": name},
		})
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.noteMade(instance)
		s.mu.Unlock()
	}
	if err := s.lab.Apply(ctx, fmt.Sprintf(claim, name, poolName, owner.GetUID(), instance)); err != nil {
		return err
	}
	return s.lab.Nodes.Add(ctx, node.Node{Name: name, Labels: map[string]string{PoolLabel: poolName}})
}

func (s *Set) reconcileNodes(ctx context.Context) {
	all := s.list(nodeClaims)
	for _, claim := range all {
		if claim.GetDeletionTimestamp() != nil && s.drain(ctx, text(claim, "status.nodeName")) {
			s.terminate(ctx, claim)
		}
	}
	for _, class := range s.list(nodeClasses) {
		if class.GetDeletionTimestamp() != nil && len(all) == 0 {
			s.finalize(ctx, nodeClasses, class)
			s.noteGone(class.GetName())
		}
	}
}

// drain reports whether the node is empty.
func (s *Set) drain(ctx context.Context, name string) bool {
	if key := types.UID("tainted " + name); !s.made[key] {
		taint := `{"spec": {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}}`
		_, err := s.lab.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(taint), metav1.PatchOptions{})
		s.made[key] = err == nil
		return false
	}
	pods, _ := s.pods.List(labels.Everything())
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != name })
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && pod.Annotations["karpenter.sh/do-not-disrupt"] != "true" {
			// A budget's refusal asks for a wait of ten seconds, which the client would keep to.
			_ = s.lab.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
				Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}).MaxRetries(0).Do(
				ctx).Error()
		}
	}
	return len(pods) == 0
}

func (s *Set) terminate(ctx context.Context, claim object) {
	instance := path.Base(text(claim, "status.providerID"))
	if s.inAWS[instance] {
		if _, err := cloud.EC2().TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{instance}}); err != nil {
			return
		}
		s.noteGone(instance)
	}
	_ = s.lab.Client.CoreV1().Nodes().Delete(ctx, text(claim, "status.nodeName"), metav1.DeleteOptions{})
	s.finalize(ctx, nodeClaims, claim)
}

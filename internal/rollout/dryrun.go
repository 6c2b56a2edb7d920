package rollout

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/model"
)

// DryRunTimeout outlasts the 10 s that OpenShift holds a pod for its namespace's range.
const DryRunTimeout = 12 * time.Second

var controllerAccounts = map[string]string{
	"ReplicaSet": "replicaset-controller", "StatefulSet": "statefulset-controller", "DaemonSet": "daemon-set-controller",
	"Job": "job-controller",
}

// DryRunner asks what a write would do.
type DryRunner interface {
	// NextPod returns the workload's next pod as admission would leave it, or nil if a dry run does not show that.
	NextPod(context.Context, Workload) *corev1.Pod
	// Admit is NextPod for any pod.
	Admit(context.Context, *corev1.Pod) *corev1.Pod
	// Evict returns the error that the pod's eviction would meet.
	Evict(context.Context, *corev1.Pod) error
}

// ServerDryRun is the DryRunner of an API server.
type ServerDryRun struct{ *cluster.API }

// NextPod implements DryRunner.
func (d ServerDryRun) NextPod(ctx context.Context, w Workload) *corev1.Pod {
	ctx, cancel := context.WithTimeout(ctx, DryRunTimeout)
	defer cancel()
	pod, err := d.PodOf(ctx, model.Ref{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}, w.UID)
	if err != nil {
		return nil
	}
	return d.Admit(ctx, pod)
}

// Admit implements DryRunner.
func (d ServerDryRun) Admit(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	ctx, cancel := context.WithTimeout(ctx, DryRunTimeout)
	defer cancel()
	for _, asController := range []bool{true, false} {
		admitted := new(corev1.Pod)
		if d.Create(ctx, pod, asController).Into(admitted) == nil {
			return admitted
		}
	}
	return nil
}

// Evict implements DryRunner.
func (d ServerDryRun) Evict(ctx context.Context, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, DryRunTimeout)
	defer cancel()
	return d.post(pod.Namespace).Name(pod.Name).SubResource("eviction").Body(evictionOf(pod)).Do(ctx).Error()
}

// Create submits a pod as the caller, or as its controller. A pod with none is taken for a ReplicaSet's.
func (d ServerDryRun) Create(ctx context.Context, pod *corev1.Pod, asController bool) rest.Result {
	request := d.post(pod.Namespace).Body(pod)
	if asController {
		kind := "ReplicaSet"
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			kind = owner.Kind
		}
		request.SetHeader(transport.ImpersonateUserHeader, "system:serviceaccount:kube-system:"+controllerAccounts[kind])
	}
	return request.Do(ctx)
}

func (d ServerDryRun) post(namespace string) *rest.Request {
	return d.Kube.RESTClient().Post().Namespace(namespace).Resource("pods").Param("dryRun", metav1.DryRunAll).MaxRetries(0)
}

// ControllerResource returns the resource of a kind that makes pods.
func ControllerResource(kind string) schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: strings.ToLower(kind) + "s"}
	if kind == "Job" {
		resource.Group = "batch"
	}
	return resource
}

// PodOf builds a controller's next pod. It reads the controller anew, because a snapshot's templates are trimmed.
func (d ServerDryRun) PodOf(ctx context.Context, controller model.Ref, uid types.UID) (*corev1.Pod, error) {
	resource := ControllerResource(controller.Kind)
	object, err := d.Dynamic.Resource(resource).Namespace(controller.Namespace).Get(ctx, controller.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var whole struct {
		Spec struct {
			Template corev1.PodTemplateSpec         `json:"template"`
			Claims   []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &whole); err != nil {
		return nil, err
	}
	template := whole.Spec.Template
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: controller.Name + "-", Namespace: controller.Namespace, Labels: template.Labels, Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: resource.GroupVersion().String(), Kind: controller.Kind, Name: controller.Name, UID: uid, Controller: new(true),
		}},
	}}
	for _, claim := range whole.Spec.Claims {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + controller.Name + "-0"},
		}})
	}
	return pod, nil
}

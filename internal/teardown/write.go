package teardown

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/redact"
)

// maxWrites is how often one object is deleted or changed. Past that, something is undoing it, and may be making a load balancer each time.
const maxWrites = 3

// writer makes the steps' writes, and keeps their history.
type writer struct {
	counts  map[model.Ref]int
	refused map[model.Ref]string
	// done are the objects that were written, each once.
	done []step
}

func (w *writer) exhausted(s step) bool { return s.due() && w.counts[s.ref()] >= maxWrites }

// write returns the steps whose writes the API server took.
func (w *writer) write(ctx context.Context, api *cluster.API, steps []step) []step {
	var due, written []step
	for _, s := range steps {
		if s.due() && !w.exhausted(s) {
			due = append(due, s)
		}
	}
	errs := make([]error, len(due))
	var group errgroup.Group
	group.SetLimit(16)
	for i, s := range due {
		group.Go(func() error {
			errs[i] = s.write(ctx, api)
			return nil
		})
	}
	_ = group.Wait()
	w.refused = map[model.Ref]string{}
	for i, s := range due {
		switch err := errs[i]; {
		case err == nil:
			written = append(written, s)
			if w.counts[s.ref()]++; w.counts[s.ref()] == 1 {
				w.done = append(w.done, s)
			}
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			w.refused[s.ref()] = redact.Text(err.Error())
		}
	}
	return written
}

// write touches the object only if it is still the one that was judged.
func (s step) write(ctx context.Context, api *cluster.API) error {
	client := api.Dynamic.Resource(s.kind.groupResource().WithVersion(s.GroupVersionKind().Version)).Namespace(s.GetNamespace())
	if s.action == patch {
		body := fmt.Sprintf(`{"metadata": {"resourceVersion": %q}, "spec": %s}`, s.GetResourceVersion(), s.patch)
		_, err := client.Patch(ctx, s.GetName(), types.MergePatchType, []byte(body), metav1.PatchOptions{
			FieldManager: cluster.FieldManager,
		})
		return err
	}
	propagation := metav1.DeletePropagationBackground
	if s.action == orphan {
		propagation = metav1.DeletePropagationOrphan
	}
	return client.Delete(ctx, s.GetName(), metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(s.GetUID())), PropagationPolicy: &propagation,
	})
}

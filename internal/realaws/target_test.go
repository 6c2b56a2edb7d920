package realaws

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"terraform-provider-preflight/internal/cluster"
)

const (
	clusterVariable = "PREFLIGHT_AWS_CLUSTER"
	roleVariable    = "PREFLIGHT_AWS_ROLE_ARN"
	subnetsVariable = "PREFLIGHT_AWS_SUBNETS"

	namePrefix = "preflight-test-"
	image      = "registry.k8s.io/pause:3.10"
	// EKS has been seen to take over 20 minutes to delete a profile.
	cleanUpTimeout = time.Hour
)

// target is the user's cluster.
type target struct {
	*cluster.Cluster
	clusterName, roleARN string
	subnets              []string
	// name is that of the run's namespace, and starts those of its profiles.
	name string
}

func targetFromEnv() (target, error) {
	var missing []string
	for _, name := range []string{clusterVariable, roleVariable, subnetsVariable, "AWS_REGION"} {
		if os.Getenv(name) == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return target{}, fmt.Errorf("set %s: see docs/guides/testing.md", strings.Join(missing, ", "))
	}
	return target{
		clusterName: os.Getenv(clusterVariable), roleARN: os.Getenv(roleVariable),
		subnets: strings.FieldsFunc(os.Getenv(subnetsVariable), func(r rune) bool { return r == ',' || r == ' ' }),
		name:    namePrefix + strings.ToLower(rand.Text()[:8]),
	}, nil
}

// setUp makes a namespace with pods that can run only on Fargate, and has
// everything of the run removed after the test.
func setUp(t *testing.T) target {
	t.Helper()
	g, err := targetFromEnv()
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	if g.Cluster, err = cluster.NewConnector(cluster.Config{Version: "test"}).Connect(ctx,
		cluster.Target{Name: g.clusterName}); err != nil {
		t.Fatal(err)
	}
	t.Logf("If this run is killed, delete namespace %s and the Fargate profiles %[1]s-* of cluster %s.", g.name, g.clusterName)
	if _, err := g.Kube.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: g.name}},
		metav1.CreateOptions{}); err != nil {
		t.Fatalf("create namespace %s: %v", g.name, err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
		defer cancel()
		if err := g.deleteNamespace(ctx); err != nil {
			t.Errorf("delete namespace %s: %v", g.name, err)
		}
		if err := g.deleteProfiles(ctx, t); err != nil {
			t.Errorf("delete the Fargate profiles %s-*: %v", g.name, err)
		}
	})

	labels := map[string]string{"app": "sleeper"}
	_, err = g.Kube.Deployments(g.name).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "sleeper"},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				NodeSelector: map[string]string{"eks.amazonaws.com/compute-type": "fargate"},
				Containers:   []corev1.Container{{Name: "pause", Image: image}},
			}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatalf("create Deployment %s/sleeper: %v", g.name, err)
	}
	return g
}

func (g target) deleteNamespace(ctx context.Context) error {
	namespaces := g.Kube.Namespaces()
	if err := namespaces.Delete(ctx, g.name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, 10*time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := namespaces.Get(ctx, g.name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
}

// deleteProfiles removes what a failed destroy left. It does without the
// provider's own code, since that is what failed.
func (g target) deleteProfiles(ctx context.Context, t *testing.T) error {
	return wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(ctx context.Context) (bool, error) {
		names, err := g.profiles(ctx)
		done := err == nil && len(names) == 0
		if len(names) > 0 {
			_, err = g.AWS.EKS.DeleteFargateProfile(ctx, &eks.DeleteFargateProfileInput{
				ClusterName: &g.clusterName, FargateProfileName: &names[0],
			})
		}
		if err != nil {
			t.Logf("Cleaning up: %v", err)
		}
		return done, nil
	})
}

// profiles returns the names of the run's own.
func (g target) profiles(ctx context.Context) ([]string, error) {
	var names []string
	pages := eks.NewListFargateProfilesPaginator(g.AWS.EKS, &eks.ListFargateProfilesInput{ClusterName: &g.clusterName})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range page.FargateProfileNames {
			if strings.HasPrefix(name, g.name+"-") {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

package check_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/input"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

// Allocations stand in for time, which a busy machine would blur.
func TestAChangeCostsTheSameAmongTenTimesThePods(t *testing.T) {
	cost := func(deployments int) float64 {
		c := st.Kubeadm()
		for i := range deployments {
			c.Add("Deployment", st.System, fmt.Sprint("web-", i), 3)
		}
		c.Add("Deployment", st.System, "homeless", 1).Set(st.NoNodes)
		s := c.Build()
		evaluator, pod := check.NewEvaluator(check.Saved(s), rules.All(), check.Selection{}),
			s.Object(input.Pods.Kind, st.System, "web-0-1").(*corev1.Pod)
		return testing.AllocsPerRun(20, func() {
			pod = pod.DeepCopy()
			pod.ResourceVersion += "1"
			s.Put(input.Pods.Kind, pod)
			if result, err := evaluator.Run(t.Context()); err != nil || result.Status != check.Unhealthy {
				t.Fatal(result.Status, err)
			}
		})
	}
	if few, many := cost(100), cost(1000); many > 1.1*few {
		t.Errorf("%.0f allocations a change among 300 pods, and %.0f among 3,000", few, many)
	}
}

func TestThePurePackagesImportNoClient(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps",
		"./...", "../input", "../model/...", "../planned/...", "../snapshot", "../tfplan").Output()
	if err != nil {
		t.Fatal(err)
	}
	client := regexp.MustCompile(
		`(?m)^(k8s.io/client-go/(rest|kubernetes|dynamic)|.*/aws-sdk-go-v2/service/\w+|.*/internal/(cluster|collect|dump|fargate))$`)
	if found := client.FindAll(imports, -1); len(found) > 0 {
		t.Errorf("they import %q", found)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/node"
)

// newWorkdir returns an initialized module of this configuration.
func newWorkdir(ctx context.Context, config string) (*lab.Workdir, error) {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	w := &lab.Workdir{Dir: dir}
	if err := w.Write("main.tf", lab.RequiredProviders+config); err != nil {
		return nil, err
	}
	_, err = w.Run(ctx, "init")
	return w, err
}

// helmRelease installs the example's chart. values is HCL.
func helmRelease(l *lab.Lab, namespace string, wait bool, values string) string {
	return fmt.Sprintf(`
provider "helm" {
  kubernetes = { config_path = %q }
}
resource "helm_release" "web" {
  name             = "web"
  namespace        = %q
  create_namespace = true
  chart            = %q
  wait             = %t
  values           = [yamlencode(%s)]
}
`, l.User.Kubeconfig, namespace, filepath.Join(lab.ModuleRoot(), "examples/complete/helm/chart"), wait, values)
}

func gateAfterRelease(l *lab.Lab, stableFor string) string {
	return l.User.Provider() + fmt.Sprintf(`
resource "preflight_gate" "web" {
  stable_for = %s
  release {
    name      = helm_release.web.name
    namespace = helm_release.web.namespace
  }
}
`, stableFor)
}

// helm compares Helm's own wait with a gate's, from a release's pod turning ready to the end of the apply.
func helm(ctx context.Context) (_ []figure, err error) {
	l, err := lab.New(ctx, lab.Options{Nodes: 1, Direct: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if err := l.AwaitDNS(ctx); err != nil {
		return nil, err
	}
	var medians [3]float64
	for way, gate := range []string{"", gateAfterRelease(l, `"0s"`), gateAfterRelease(l, "null")} {
		const rounds, helmPolls = 5, 2 * time.Second
		var times []float64
		for round := range rounds {
			// The pod's start is spread over the time between two of Helm's polls.
			delay := 2*helmPolls + helmPolls*time.Duration(2*round+1)/(2*rounds)
			took, err := timeRelease(ctx, l, fmt.Sprintf("shop-%d-%d", way, round), gate, delay)
			if err != nil {
				return nil, err
			}
			times = append(times, took)
		}
		medians[way] = median(times)
	}
	peer, prompt, stable := medians[0], medians[1], medians[2]
	return []figure{
		{"A release's pod Ready to the end of apply", seconds(prompt), seconds(peer), ratio(prompt / peer), "0.5×", prompt <= peer/2},
		{"  with the default stable_for", seconds(stable), seconds(peer), ratio(stable / peer), "", true},
	}, nil
}

func timeRelease(ctx context.Context, l *lab.Lab, namespace, gate string, delay time.Duration) (float64, error) {
	l.Nodes.Simulate(namespace, "web", node.Behavior{State: node.NotReady})
	w, err := newWorkdir(ctx, helmRelease(l, namespace, gate == "", "{}")+gate)
	if err != nil {
		return 0, err
	}
	apply, err := w.Start(ctx, "apply", "-auto-approve")
	if err != nil {
		return 0, err
	}
	if err := l.AwaitPods(ctx, namespace, "web", "NotReady"); err != nil {
		return 0, err
	}
	select {
	case <-apply.Done():
		return 0, fmt.Errorf("the apply ended before the pod was ready:\n%s", apply.Output())
	case <-time.After(delay):
	}
	ready := time.Now()
	l.Nodes.Simulate(namespace, "web", node.Behavior{State: node.Running})
	_, err = apply.Wait()
	return time.Since(ready).Seconds(), err
}

package scenario

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
)

const system = metav1.NamespaceSystem

func inOrder(steps ...step) step {
	return func(ctx context.Context, l *lab.Lab) error {
		for _, step := range steps {
			if err := step(ctx, l); err != nil {
				return err
			}
		}
		return nil
	}
}

func installDNS(edit func(*lab.DNS)) step {
	return func(ctx context.Context, l *lab.Lab) error { return l.InstallDNS(ctx, edit) }
}

func profile(name string, selectors ...eks.Selector) step {
	return func(ctx context.Context, l *lab.Lab) error { return l.AddProfile(ctx, name, selectors...) }
}

func podsAre(namespace, prefix, status string) step {
	return func(ctx context.Context, l *lab.Lab) error { return l.AwaitPods(ctx, namespace, prefix, status) }
}

func eventSays(namespace, prefix, text string) step {
	return func(ctx context.Context, l *lab.Lab) error { return l.AwaitEvent(ctx, namespace, prefix, text) }
}

func rolledOut(namespace, name string) step {
	return func(ctx context.Context, l *lab.Lab) error { return l.AwaitRollout(ctx, namespace, name) }
}

func dnsAnswers(ctx context.Context, l *lab.Lab) error { return l.AwaitDNS(ctx) }

var (
	dnsWorks   = inOrder(rolledOut(system, "coredns"), dnsAnswers)
	dnsPending = podsAre(system, "coredns", "Unschedulable")
)

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/controllers"
)

func teardowns(ctx context.Context) (figures []figure, err error) {
	l, err := lab.New(ctx, lab.Options{NoDNS: true, Nodes: 1, Direct: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	set, err := controllers.Start(ctx, l, controllers.Options{})
	if err != nil {
		return nil, err
	}
	defer set.Close()
	kubectl, err := lab.Tool("kubectl")
	if err = errors.Join(err, set.Deploy(ctx, controllers.LoadBalancers, nil)); err != nil {
		return nil, err
	}
	timeRemoval := func(count int, program string, args ...string) (cost, error) {
		if err := addIngresses(ctx, l, set, count); err != nil {
			return cost{}, err
		}
		return measure(ctx, 1, program, append(args, "--kubeconfig", l.User.Kubeconfig)...)
	}
	for _, count := range []int{20, 500} {
		ours, ourErr := timeRemoval(count, lab.Binary(), "teardown", "--yes")
		peer, peerErr := timeRemoval(count, kubectl, "delete", "ingress", "--all", "--all-namespaces")
		if err := errors.Join(ourErr, peerErr); err != nil {
			return nil, err
		}
		figures = append(figures, figure{
			fmt.Sprintf("teardown of %d Ingresses", count), ours.String(), peer.String(), ratio(ours.seconds / peer.seconds), "0.5×",
			ours.seconds <= peer.seconds/2,
		})
	}
	return figures, nil
}

func addIngresses(ctx context.Context, l *lab.Lab, set *controllers.Set, count int) error {
	var manifests strings.Builder
	for i := range count {
		fmt.Fprintf(&manifests, "---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: default, name: web-%d}, "+
			"spec: {ingressClassName: public, defaultBackend: {service: {name: web, port: {number: 80}}}}}\n", i)
	}
	if err := l.Apply(ctx, manifests.String()); err != nil {
		return err
	}
	return lab.Await(ctx, func() error {
		if got := set.Provisioned(); got != count {
			return fmt.Errorf("%d of %d Ingresses have their finalizer", got, count)
		}
		return nil
	})
}

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-preflight/internal/lab"
)

// A usual cluster has so many of each. A team has a namespace, and an app is a Deployment of three pods with its Service.
const (
	usualNodes, usualTeams, appsOfTeam = 5, 6, 10
	usualOperators, kindsOfOperator    = 6, 5
	// usualRelease is how many custom objects its Helm release has, beside a Deployment and a Service.
	usualRelease = 20
)

// repeat joins the text for each number below count, which it has as %[1]d.
func repeat(count int, text string) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, text, i)
	}
	return all.String()
}

// populate makes an EKS cluster of a multiple of the usual size.
func populate(ctx context.Context, l *lab.Lab, scale int) error {
	if err := errors.Join(l.AwaitDNS(ctx), addOperators(ctx, l, usualOperators*scale)); err != nil {
		return err
	}
	for team := range usualTeams * scale {
		if err := addTeam(ctx, l, fmt.Sprint("team-", team)); err != nil {
			return err
		}
	}
	for team := range usualTeams * scale {
		for app := range appsOfTeam {
			if err := l.AwaitRollout(ctx, fmt.Sprint("team-", team), fmt.Sprint("app-", app)); err != nil {
				return err
			}
		}
	}
	objects := repeat(usualRelease*scale, `"{apiVersion: operator0.example.com/v1, kind: Kind0, metadata: {name: thing-%[1]d}}", `)
	w, err := newWorkdir(ctx, helmRelease(l, "shop", true, "{ extraObjects = ["+objects+"] }"))
	if err == nil {
		_, err = w.Apply(ctx)
	}
	return err
}

// addOperators adds API groups as Helm would, whose kinds have schemas of 20 kB.
func addOperators(ctx context.Context, l *lab.Lab, count int) error {
	fields := repeat(100, "field%[1]d: {type: string, description: "+strings.Repeat("x", 170)+"}, ")
	for operator := range count {
		kind := fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kind%%[1]ds.operator%[1]d.example.com
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: operator%[1]d, meta.helm.sh/release-namespace: kube-system}
spec:
  group: operator%[1]d.example.com
  scope: Namespaced
  names: {plural: kind%%[1]ds, kind: Kind%%[1]d}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%[2]s}}}}]
`, operator, fields)
		if err := l.Apply(ctx, repeat(kindsOfOperator, kind)); err != nil {
			return err
		}
	}
	return nil
}

func addTeam(ctx context.Context, l *lab.Lab, namespace string) error {
	err := l.AddNamespace(ctx, namespace, nil)
	for i := range appsOfTeam {
		app := lab.Deployment(namespace, fmt.Sprint("app-", i), nil)
		app.Spec.Replicas = new(int32(3))
		err = errors.Join(err, l.Create(ctx, app))
	}
	return errors.Join(err, l.Apply(ctx, repeat(appsOfTeam, "---\n{apiVersion: v1, kind: Service, metadata: {namespace: "+namespace+
		", name: app-%[1]d}, spec: {clusterIP: None, selector: {app: app-%[1]d}}}\n")))
}

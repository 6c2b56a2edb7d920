package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/scenario"
)

// recheck measures what the default recheck adds to a plan of one gate on a healthy cluster.
func recheck(ctx context.Context) (_ []figure, err error) {
	s, _ := scenario.Get("healthy-kubeadm")
	s.Options.Direct = true
	l, err := s.New(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	with, withErr := medianPlan(ctx, l, "null")
	without, withoutErr := medianPlan(ctx, l, "[]")
	added := with - without
	return []figure{
		{"A plan with recheck", seconds(with), seconds(without) + " without", seconds(added) + " more", "0.3 s more", added <= 0.3},
	}, errors.Join(withErr, withoutErr)
}

func medianPlan(ctx context.Context, l *lab.Lab, recheck string) (_ float64, err error) {
	gate := fmt.Sprintf("resource \"preflight_gate\" \"this\" {\n stable_for = \"0s\"\n recheck = %s\n}\n", recheck)
	w, err := newWorkdir(ctx, l.User.Provider()+gate)
	if err != nil {
		return 0, err
	}
	if _, err := w.Apply(ctx); err != nil {
		return 0, err
	}
	var times []float64
	for range 7 {
		began := time.Now()
		changes, output, err := w.Plan(ctx)
		if err != nil || changes {
			return 0, errors.Join(err, fmt.Errorf("want an empty plan:\n%s", output))
		}
		times = append(times, time.Since(began).Seconds())
	}
	return median(times), nil
}

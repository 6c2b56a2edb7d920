package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"terraform-provider-preflight/internal/lab"
)

// Each copy of the module makes 28 resources: a VPC with its subnets and routes, three roles, a cluster, a node group and two add-ons.
const planOfCopies = `
module "copy" {
  source        = "./linked"
  count         = 72
  instance_type = "${element(["m5", "c5", "r5", "m6i"], count.index)}.${element(["large", "xlarge", "2xlarge"], count.index)}"
}
`

func plans(ctx context.Context) (figures []figure, err error) {
	l, err := lab.New(ctx, lab.Options{EKS: true, NoDNS: true, Uncreated: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	dir, err := os.MkdirTemp("", "plan")
	if err != nil {
		return nil, err
	}
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(lab.ModuleRoot(), "internal/acceptance/testdata/plans"))); err != nil {
		return nil, err
	}
	w := &lab.Workdir{Dir: dir, Env: l.User.AWSEnv()}
	if err := w.Write("main.tf", planOfCopies); err != nil {
		return nil, err
	}
	if _, _, err := w.Plan(ctx, "-out=plan"); err != nil {
		return nil, err
	}
	began := time.Now()
	text, err := w.Run(ctx, "show", "-json", "plan")
	if err = errors.Join(err, w.Write("plan.json", text)); err != nil {
		return nil, err
	}
	show := time.Since(began).Seconds()
	count := strings.Count(text, `"actions":["create"]`)
	if count < 2000 {
		return nil, fmt.Errorf("the plan makes only %d resources", count)
	}

	path := filepath.Join(dir, "plan.json")
	offline, err := measure(ctx, 5, lab.Binary(), "plan", "--offline", path)
	if err != nil {
		return nil, err
	}
	const runs = 3
	earlierCalls := len(l.AWS.Calls())
	online, err := measure(ctx, runs, "env", append(l.User.AWSEnv(), lab.Binary(), "plan", path)...)
	calls := (len(l.AWS.Calls()) - earlierCalls) / runs
	return []figure{
		{
			fmt.Sprintf("plan --offline, %d resources", count), offline.String(), seconds(show), ratio(offline.seconds / show), "1 s",
			offline.seconds < 1,
		},
		{
			fmt.Sprintf("  with the lab's AWS, in %d calls", calls), online.String(), seconds(show), ratio(online.seconds / show), "5 s",
			online.seconds < 5 && calls > 1,
		},
	}, err
}

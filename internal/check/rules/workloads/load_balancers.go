package workloads

import (
	"cmp"
	"fmt"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/model"
)

var loadBalancerRule = check.Rule{
	Name:     "load balancer controller",
	Check:    check.Workloads,
	Subjects: facts.LoadBalancerControllers,
	RunOn:    checkLoadBalancers,
}

func checkLoadBalancers(p *check.Pass, ref model.Ref) {
	w := facts.WorkloadOf(p, ref)
	pods := facts.ReadyPods(w, 1)
	if len(pods) == 0 {
		return
	}
	events := facts.CurrentLoadBalancerErrors(p)
	if len(events) == 0 {
		return
	}
	latest := events[0]
	advice := wording.AdviceOn(p, w, pods[0], []string{latest.Message})
	failure := "makes no load balancer for"
	for deleted := range facts.AwaitedDeletions(p) {
		if model.Unqualified(deleted) == facts.InvolvedObject(latest) {
			failure = "does not delete the load balancer of"
		}
	}
	p.Report(check.Finding{
		Code:        codes.ControllerFailing,
		Object:      ref,
		NeedsAction: true,
		Summary:     fmt.Sprintf("%s %s %s", w, failure, facts.InvolvedObject(latest)),
		Evidence:    []string{wording.Quote(latest.Reason, latest.Message)},
		Remedy:      cmp.Or(advice.Remedy, "address what it says. Its log has more: "+wording.Kubectl("logs", ref)),
		WaitsOn:     append(deps.On(ref, deps.Credentials), advice.WaitsOn...),
	})
}

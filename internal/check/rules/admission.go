package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/refusal"
)

// The codes of this rule.
const (
	SCCDenied             check.Code = refusal.SCCDenied
	PodSecurityDenied     check.Code = refusal.PodSecurityDenied
	QuotaDenied           check.Code = refusal.QuotaDenied
	LimitRangeDenied      check.Code = refusal.LimitRangeDenied
	ServiceAccountMissing check.Code = refusal.ServiceAccountMissing
	PriorityClassMissing  check.Code = refusal.PriorityClassMissing
	PodCreateDenied       check.Code = refusal.PodCreateDenied
	ControllerBackoff     check.Code = "controller_backoff"
)

func init() {
	effects := []check.Code{WorkloadNotReady, WorkloadDegraded, CNINotReady, NodeUninitialized}
	register(perWorkload(check.Rule{
		Name: "refusals", Check: check.Admission, Run: requireRefusals,
		Codes: []check.Entry{{
			Code:     SCCDenied,
			Meaning:  "No security context constraint admits a pod.",
			Decided:  "From the refusal, less the entries for SCCs that the pod may not use.",
			Fix:      "Drop the fields that it names, or grant an SCC.",
			Explains: effects,
		}, {
			Code:     PodSecurityDenied,
			Meaning:  "Pod Security admission refuses a pod.",
			Decided:  "From the controller's refusal.",
			Fix:      "Change the pod's security context, or the namespace's level.",
			Explains: effects,
		}, {
			Code:     QuotaDenied,
			Meaning:  "A ResourceQuota refuses a pod.",
			Decided:  "From the controller's refusal, while the quota still has no room.",
			Fix:      "Set requests and limits, or raise the quota.",
			Explains: effects,
		}, {
			Code:     LimitRangeDenied,
			Meaning:  "A LimitRange refuses a pod.",
			Decided:  "From the controller's refusal.",
			Fix:      "Bring the pod within the range.",
			Explains: effects,
		}, {
			Code:     ServiceAccountMissing,
			Meaning:  "A pod's service account does not exist.",
			Decided:  "From the controller's refusal, while the account is still missing.",
			Fix:      "Create it, or correct `serviceAccountName`.",
			Explains: effects,
		}, {
			Code:     PriorityClassMissing,
			Meaning:  "A pod's PriorityClass does not exist.",
			Decided:  "From the controller's refusal, while the class is still missing.",
			Fix:      "Create it, or correct `priorityClassName`.",
			Explains: effects,
		}, {
			Code:     PodCreateDenied,
			Meaning:  "The API server refuses a pod for any other reason.",
			Decided:  "From the controller's refusal, which it quotes.",
			Fix:      "Change the pod, or the policy.",
			Explains: effects,
		}, {
			Code: ControllerBackoff, Check: check.Workloads,
			Meaning: "A controller sleeps out its back-off after the refusal of its pods has ended.",
			Decided: "It is still short of pods, and the objects behind its last refusal have changed. The time of its next try is estimated from the " +
				"span of its failures.",
			Fix:      "Set `retry_stalled = true`.",
			Explains: effects,
		}},
	}, judgeRefusal))
}

func requireRefusals(p *check.Pass) {
	if !p.Selects(check.Admission) {
		return
	}
	for _, namespace := range patterns(p) {
		if !requireWorkloads(p, check.Admission, namespace) {
			continue
		}
		p.Require(check.Admission, check.List(p, input.ReplicaSets, namespace).Source, "ReplicaSets of "+namespace)
		// The other warnings are read only where a workload is unsettled.
		p.Require(check.Admission, check.ListWhere(p, input.Events, namespace, "reason=FailedCreate").Source, "Events of "+namespace)
	}
}

// StallOf returns the workload's stall, or nil.
func StallOf(p *check.Pass, w *model.Workload) *model.Stall {
	return model.StallOf(w, func(c *model.Controller) []*corev1.Event { return eventsOf(p, c.Ref, c.Meta.UID, "FailedCreate") })
}

func judgeRefusal(p *check.Pass, w *model.Workload) {
	stall := StallOf(p, w)
	if stall == nil {
		return
	}
	var f check.Finding
	if change := CauseCleared(p, stall); change != "" {
		f = backoffFinding(p, stall, change)
	} else {
		f = refusalFinding(p, w, stall)
	}
	f.Object, f.Affects = cmp.Or(f.Object, w.Ref), append(infrastructure(w), w.Ref)
	p.Report(f)
}

func refusalFinding(p *check.Pass, w *model.Workload, stall *model.Stall) check.Finding {
	evidence := quote(fmt.Sprintf("%s cannot create pods", stall.Controller), stall.Detail)
	f := check.Finding{Code: check.Code(stall.Code), NeedsAction: true, Evidence: []string{evidence}}
	pods := podsOf(p, w)
	f.Fold = check.Fold{Summary: "The API server refuses pods", Detail: w.Namespace + strings.ReplaceAll(stall.Detail, w.Name, "")}
	switch stall.Code {
	case refusal.SCCNamespaceUnallocated:
		f = unallocated(p, w.Namespace, evidence)
		f.Members = []model.Ref{w.Ref}
	case refusal.SCCDenied:
		f.Summary = "No security context constraint admits " + pods
		f.Remedy = fmt.Sprintf("drop the fields that are named, such as a fixed runAsUser or fsGroup, or grant an SCC that allows them: "+
			"oc -n %s adm policy add-scc-to-user SCC -z %s",
			shellQuote(w.Namespace), shellQuote(w.ServiceAccount().Name))
		// These are the words of an API server that is still starting.
		f.NeedsAction = !containsAny(stall.Detail, "cache is", "no SecurityContextConstraints")
	case refusal.PodSecurityDenied:
		f.Summary = "Pod Security refuses " + pods
		f.Remedy = fmt.Sprintf("change the pod's security context as the message says, or the label pod-security.kubernetes.io/enforce of namespace %s.",
			w.Namespace)
	case refusal.QuotaDenied:
		f.Summary = strings.Join(strings.Fields(fmt.Sprintf("ResourceQuota %s refuses %s", stall.Subject, pods)), " ")
		f.Remedy = "give each container the requests and limits that the quota counts (a LimitRange can set defaults), or raise the quota."
		f.NeedsAction = !strings.Contains(stall.Detail, "status unknown for quota")
		if strings.Contains(stall.Detail, "insufficient quota to match these scopes") {
			f.Summary = "No ResourceQuota covers the priority class of " + pods
			f.Remedy = fmt.Sprintf("give namespace %s a ResourceQuota whose scopeSelector has the scope that the message names, "+
				"or use another priority class. There is no quota to raise.", w.Namespace)
		}
	case refusal.LimitRangeDenied:
		f.Summary, f.Remedy = "A LimitRange refuses "+pods, "bring the pod's requests and limits within the range, or widen it."
	case refusal.ServiceAccountMissing:
		f = serviceAccountMissing(w, evidence)
	case refusal.PriorityClassMissing:
		f.Summary = fmt.Sprintf("PriorityClass %s, named by %s, does not exist", stall.Subject, pods)
		f.Remedy = "create it, or correct priorityClassName."
	case refusal.WebhookUnavailable:
		f = webhookDown(p, webhookNamed(p, stall.Subject))
		f.Evidence, f.Members = []string{evidence}, []model.Ref{w.Ref}
	default:
		f.Summary, f.Remedy = "The API server refuses "+pods, "change the pod as the message says, or the policy that refuses it."
	}
	return f
}

func serviceAccountMissing(w *model.Workload, evidence string) check.Finding {
	account := w.ServiceAccount()
	return check.Finding{
		Code: ServiceAccountMissing, NeedsAction: true, Evidence: []string{evidence},
		Summary: fmt.Sprintf("%s, used by %s, does not exist", account, w),
		Remedy: fmt.Sprintf("correct serviceAccountName, or create it: kubectl -n %s create serviceaccount %s",
			shellQuote(account.Namespace), shellQuote(account.Name)),
	}
}

func backoffFinding(p *check.Pass, stall *model.Stall, change string) check.Finding {
	next := stall.NextTry(p.Now())
	p.Older(next, 0)
	return check.Finding{
		Code: ControllerBackoff, Summary: fmt.Sprintf("%s sleeps out a back-off, though its refusal seems to be over", stall.Controller),
		Evidence: []string{
			quote("Its last refusal", stall.Detail), change,
			fmt.Sprintf("Its next try is at about %s.", next.UTC().Format(time.RFC3339)),
		},
		Remedy: retryStalled(p) + ", or wake it with any change: " + kubectl("annotate --overwrite", stall.Controller.Ref) + ` woken="$(date +%s)"`,
	}
}

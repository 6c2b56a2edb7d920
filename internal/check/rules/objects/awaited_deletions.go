package objects

import (
	"fmt"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/refusal"
)

// explainAwaited adds what is known only of a deletion that somebody waits for.
func explainAwaited(p *check.Pass, awaited model.AwaitedDeletion, f *check.Finding) {
	switch {
	case awaited.Refusal != "":
		explainRefusal(awaited, f)
	case awaited.Node != "":
		explainDrain(p, awaited.Node, f)
	case awaited.Driver != "":
		f.Summary = fmt.Sprintf("%s has lost its claim, and %s has not deleted it", awaited.Ref, awaited.Driver)
		if facts.DriverIsMissing(p, awaited.Driver) {
			f.NeedsAction = true
			f.Evidence = append(f.Evidence, "No Deployment of that driver wants a pod.")
			f.Remedy = fmt.Sprintf("bring back the controller of %s, and keep it until it has deleted its volumes.", awaited.Driver)
		}
	}
}

func explainRefusal(awaited model.AwaitedDeletion, f *check.Finding) {
	f.NeedsAction = true
	f.Summary = fmt.Sprintf("The API server refuses the teardown's request on %s", model.Unqualified(awaited.Ref))
	f.Evidence = append(f.Evidence, wording.Quote("It says", awaited.Refusal))
	f.WaitsOn = failedWebhooks(awaited.Refusal)
	f.Remedy = "address what it says."
	if strings.Contains(awaited.Refusal, " in API group ") {
		f.Remedy = "grant that permission. The role preflight-teardown has all that a teardown needs."
	}
}

func explainDrain(p *check.Pass, node string, f *check.Finding) {
	drain := facts.DrainOf(p, node)
	if len(drain.Pods) == 0 {
		return
	}
	f.Summary += ", with " + wording.Count(len(drain.Pods), "pod") + " to evict"
	f.Evidence = append(f.Evidence, fmt.Sprintf("Node %s still has %s.", node, wording.Objects(drain.Pods)))
	if len(drain.Undisruptable) > 0 {
		f.NeedsAction = true
		f.Evidence = append(f.Evidence,
			fmt.Sprintf("The annotation %s is on %s.", model.DoNotDisruptAnnotation, wording.Objects(drain.Undisruptable)))
		f.Remedy = "let that work finish, or allow its eviction: " + wording.Kubectl("annotate", drain.Undisruptable[0]) + " " +
			model.DoNotDisruptAnnotation + "-"
	}
}

// failedWebhooks returns the webhooks that the messages say could not be called.
func failedWebhooks(messages ...string) []check.Dependency {
	var dependencies []check.Dependency
	for _, message := range messages {
		// A controller puts its own words before the API server's.
		cause := refusal.Parse(message[max(0, strings.Index(message, "failed calling webhook")):])
		if cause.Code == refusal.WebhookUnavailable {
			dependencies = append(dependencies, deps.On(facts.WebhookRef(cause.Subject), check.Whole)...)
		}
	}
	return dependencies
}

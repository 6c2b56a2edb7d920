package api

import (
	"cmp"
	"fmt"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

var crdRule = check.Rule{
	Name:  "crds",
	Check: check.API,
	Run:   checkCRDs,
	// A new CRD is also the sign to look for a missing kind again.
	AlsoWhen: func(p *check.Pass) bool { return p.NamesObjects() },
	Codes: []check.Entry{{
		Code:    codes.CRDNotEstablished,
		Meaning: "A CustomResourceDefinition is not served.",
		Decided: "Its Established condition is not True. It needs action when its names were refused.",
		Fix:     "Rename or delete the CRD that it clashes with.",
	}},
}

func checkCRDs(p *check.Pass) {
	crds := check.List(p, input.CRDs, "")
	p.Require(check.API, crds.Source, "CustomResourceDefinitions")
	for _, crd := range crds.Items() {
		if crd.Condition("Established").True() || crd.DeletionTimestamp != nil {
			continue
		}
		names := crd.Condition("NamesAccepted")
		ref := model.RefOf("CustomResourceDefinition", crd)
		p.Report(check.Finding{
			Code:        codes.CRDNotEstablished,
			Severity:    check.Error,
			Object:      ref,
			NeedsAction: names.False(),
			Summary:     fmt.Sprintf("The CRD %s is not established", crd.Name),
			Evidence:    []string{wording.Quote("Its status says", cmp.Or(names.Message, crd.Condition("Established").Message))},
			Remedy:      "if its names clash with another CRD's, rename or delete one of them: " + wording.Kubectl("describe", ref),
		})
	}
}

package acceptance

import (
	"testing"

	"terraform-provider-preflight/internal/lab/scenario"
)

func TestActions(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-pinned-to-ec2")
	action := func(kind, label string, lines ...string) string {
		return `action "` + kind + `" "` + label + "\" {\n config " + clusterBody(l, lines...) + "}\n"
	}
	writes := newWriteLog(l)
	m := newModule(t, l.User.Provider()+
		action("preflight_wait", "impatient", `fail_after = "0s"`)+
		action("preflight_repair_coredns", "dns", `compute_type = "fargate"`, `timeout = "3m"`)+
		action("preflight_wait", "ready", `stable_for = "0s"`, `timeout = "3m"`, gateSwitchBlock)+`
resource "terraform_data" "cluster" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.preflight_repair_coredns.dns, action.preflight_wait.ready]
    }
  }
}`)

	output, err := m.Apply(t.Context(), "-invoke=action.preflight_wait.impatient")
	if err == nil {
		t.Errorf("the wait succeeded on a broken cluster:\n%s", output)
	}
	says(t, output, "[fargate_pinned_to_ec2]", "Fix:", "(fail_after)")
	writes.are(t)

	// The progress is on the screen while the action still runs.
	apply := m.startApply()
	awaitText(t, apply.Output, "[condition_not_met]")
	says(t, apply.Output(), "Changed: rolled out Deployment kube-system/coredns", "Healthy after")
	dnsAnswers(t, l)
	gateSwitch(t, l, true)
	_, err = apply.Wait()
	must(t, err)
	writes.are(t, corednsRollout)
}

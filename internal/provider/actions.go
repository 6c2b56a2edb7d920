package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/gate"
	"terraform-provider-preflight/internal/report"
)

var (
	_ action.ActionWithConfigure = (*waitAction)(nil)
	_ action.ActionWithConfigure = (*repairAction)(nil)
)

// streamProgress sends progress, and each root cause in full when it first appears. After Ctrl-C the
// plugin server drops whatever an action sends, so the diagnosis cannot wait for the end.
// Terraform prints nothing of its own while an action runs, so progress is repeated until stop is called.
func streamProgress(resp *action.InvokeResponse) (listener gate.Listener, stop func()) {
	shown := map[string]bool{}
	heartbeat := report.StartHeartbeat(func(message string) { resp.SendProgress(action.InvokeProgressEvent{Message: message}) })
	return gate.Listener{
		Progress: func(message string) { heartbeat.Show(report.Printable(message)) },
		Diagnosis: func(result check.Result) {
			if result.HealthySoFar() {
				return
			}
			for _, problem := range report.Problems(result, "") {
				if !shown[problem.Title] {
					shown[problem.Title] = true
					resp.SendProgress(action.InvokeProgressEvent{Message: problem.Title + "\n" + problem.Detail})
				}
			}
		},
	}, heartbeat.Stop
}

type waitAction struct{ actionSettings }

func newWaitAction() action.Action { return &waitAction{} }

func (a *waitAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_wait"
}

func (a *waitAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Waits as `preflight_gate` does, and prints what it is waiting for. It keeps no state. Needs Terraform 1.14.",
		Attributes:          merge(waitOptions.forAction(), targetAttributes(), selectionAttributes()),
		Blocks:              merge(map[string]schema.Block{}, selectionBlocks(), probeBlocks()),
	}
}

func (a *waitAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var m struct {
		targetModel
		waitModel
	}
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		listener, stop := streamProgress(resp)
		defer stop()
		a.wait(ctx, m.target(), m.waitModel, pastTheGateAdvice, listener, &resp.Diagnostics)
	}
}

type repairAction struct{ actionSettings }

func newRepairAction() action.Action { return &repairAction{} }

func (a *repairAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_repair_coredns"
}

func (a *repairAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Repairs CoreDNS as `preflight_coredns` does, and prints each change. It keeps no state. Needs " +
			"Terraform 1.14.",
		Attributes: merge(repairOptions.forAction(), targetAttributes(), repairAttributes()),
	}
}

func (a *repairAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var m struct {
		targetModel
		repairModel
	}
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); !resp.Diagnostics.HasError() {
		listener, stop := streamProgress(resp)
		defer stop()
		a.repairCoreDNS(ctx, m.target(), m.repairModel, listener, &resp.Diagnostics)
	}
}

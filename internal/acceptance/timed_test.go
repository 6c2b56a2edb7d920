package acceptance

import (
	"runtime"
	"testing"

	"golang.org/x/sync/errgroup"
)

// TestTimed holds the tests that bound a time, or in which every DNS query must be answered. Those would
// fail if they were short of CPU, so each has a core, and the parallel tests wait. The longest come first.
func TestTimed(t *testing.T) {
	var cores errgroup.Group
	cores.SetLimit(runtime.NumCPU())
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"ProfileSelectorsChangeWhileDNSAnswers", testProfileSelectorsChangeWhileDNSAnswers},
		{"AdmissionLagBesideNodes", testAdmissionLagBesideNodes},
		{"LifecycleWhileTheClusterCannotBeSeen", testLifecycleWhileTheClusterCannotBeSeen},
		{"ProfileWithoutAccessToKubernetes", testProfileWithoutAccessToKubernetes},
		{"ADroppedWebhookPortIsNamedBeforeItsTimeout", testADroppedWebhookPortIsNamedBeforeItsTimeout},
		{"RetryStalledWakesEachKindOnce", testRetryStalledWakesEachKindOnce},
		{"RetryStalledOnOpenShift", testRetryStalledOnOpenShift},
		{"TeardownOfEverything", testTeardownOfEverything},
		{"GateEndsPromptly", testGateEndsPromptly},
		{"ProfileInterrupted", testProfileInterrupted},
	} {
		cores.Go(func() error {
			t.Run(test.name, test.run)
			return nil
		})
	}
	must(t, cores.Wait())
}

package collect

import (
	"testing"

	"terraform-provider-preflight/internal/clientset"
	"terraform-provider-preflight/internal/input"
)

func TestTheSchemeHasEveryKindThatIsWatchedAsProtobuf(t *testing.T) {
	for _, kind := range input.Kinds() {
		if builtin(kind) && !clientset.Scheme.Recognizes(kind.GroupVersionKind) {
			t.Errorf("add the group of %s to clientset.Scheme", kind.GroupVersionKind)
		}
	}
}

package collect

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"terraform-provider-preflight/internal/clientset/clientsettest"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/model"
)

func TestABackendsRedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/namespaces/hooks/services/https:policy:443/proxy/" {
			t.Errorf("a request for %s", r.URL)
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	defer server.Close()
	kube := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, BearerToken: "token"})
	api := Kubernetes(&cluster.API{Kube: clientsettest.Wrap(kube)})
	if status, _, err := api.ProxyGet(t.Context(), model.Ref{Namespace: "hooks", Name: "policy"}, 443); status != http.StatusFound ||
		err != nil {
		t.Errorf("got %d and %v", status, err)
	}
}

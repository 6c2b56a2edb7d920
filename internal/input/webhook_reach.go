package input

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/refusal"
	"terraform-provider-preflight/internal/redact"
)

// ServicePort is where the API server calls a webhook.
type ServicePort struct {
	Service model.Ref
	Port    int32
	// Changed is when the Service's endpoints last changed.
	Changed time.Time
}

func (s ServicePort) String() string { return fmt.Sprintf("%s:%d", s.Service.Path(), s.Port) }

// Reach is whether the API server can connect to a Service's pods. The zero value is that it can.
type Reach struct {
	// Failure is NoConnection or NoAnswer.
	Failure refusal.CallFailure `json:"failure,omitempty"`
	Message string              `json:"message,omitempty"`
}

// Blocked reports whether no connection was made.
func (r Reach) Blocked() bool {
	return r.Failure != ""
}

const webhooksInFull = "webhooks in full"

// WebhookReach has the API server connect to a webhook's port. That does not verify the certificate.
var WebhookReach = declare(Lookup[ServicePort, Reach]{
	Info: Info{
		Key: "webhooks.reach.*", Since: SecondRelease, ForWebhooks: true, Proves: webhooksInFull,
		Rules: []rbacv1.PolicyRule{allow("", "services/proxy", "get")},
		Purpose: "Whether the API server reaches a webhook that no dry run calls. " +
			"It allows a GET to any Service, so consider granting it with a Role in each webhook's namespace instead.",
	},
	Polling: Polling{Intrusive: true, Timeout: 3 * backendLag},
	name:    ServicePort.String,
	poll:    func(_ ServicePort, reach Reach) bool { return reach.Blocked() },
	read: func(ctx context.Context, c Clients, s ServicePort) Fact[Reach] {
		return whileStarting(ctx, s.Changed, func() (Fact[Reach], bool) {
			reach, err := reachService(ctx, c.Kubernetes, s)
			source := SourceOf(err, "get services/proxy in "+s.Service.Namespace+forWebhookTests)
			return Fact[Reach]{source, reach}, reach.Blocked() || source.State == Failed
		})
	},
})

// Together these let TCP send a lost packet twice more. The API server itself would wait for 30 s.
const (
	silenceBeforeControl = 3 * time.Second
	silenceAfterControl  = time.Second
)

var errNoAnswer = errors.New("no answer")

func reachService(ctx context.Context, api Kubernetes, s ServicePort) (Reach, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Silence is the Service's only if the API server answers another request meanwhile.
	go func() {
		if !sleep(ctx, silenceBeforeControl) {
			return
		}
		if _, err := api.Get(ctx, "/version", nil); err != nil {
			cancel(err)
		} else if sleep(ctx, silenceAfterControl) {
			cancel(errNoAnswer)
		}
	}()
	code, body, err := api.ProxyGet(ctx, s.Service, s.Port)
	switch {
	case err == nil:
		return reachOf(code, body)
	case errors.Is(context.Cause(ctx), errNoAnswer):
		return Reach{refusal.NoAnswer, fmt.Sprintf("no answer within %s", silenceBeforeControl+silenceAfterControl)}, nil
	}
	return Reach{}, err
}

// afterConnecting matches the ways in which a pod may hang up, as on a client that has no certificate.
var afterConnecting = regexp.MustCompile(`tls: |EOF|connection reset|broken pipe|use of closed|http2?: |stream error`)

// reachOf tells the API server's own responses from the backend's, any of which shows that it was reached.
func reachOf(code int, body []byte) (Reach, error) {
	var status metav1.Status
	isStatus := json.Unmarshal(body, &status) == nil && status.Kind == "Status" && status.Status == metav1.StatusFailure
	if !isStatus {
		status.Message = string(body)
	}
	_, cause, notReached := strings.Cut(status.Message, "rror trying to reach service: ")
	switch {
	case notReached && code >= http.StatusInternalServerError:
		cause, _, _ = strings.Cut(cause, "\n")
		failure := refusal.ParseCallFailure(cause)
		if failure == refusal.NoConnection || failure == refusal.NoAnswer {
			return Reach{failure, redact.Text(cause)}, nil
		}
		if !afterConnecting.MatchString(cause) {
			return Reach{}, errors.New(cause)
		}
	// A webhook that is built on the API server's library refuses us with a Status too, but for a path.
	case isStatus && !strings.Contains(status.Message, "cannot get path"):
		return Reach{}, apierrors.FromObject(&status)
	case code == http.StatusTooManyRequests, code >= http.StatusBadGateway:
		return Reach{}, fmt.Errorf("status %d, which may be from a proxy in front of the API server", code)
	}
	return Reach{}, nil
}

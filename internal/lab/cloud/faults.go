package cloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"slices"
)

// FaultKind is a way for a call to go wrong.
type FaultKind int

// Only LostReply lets the call take effect.
const (
	Throttle FaultKind = iota
	ServerError
	LostReply
)

// Fault fails the next calls of an action.
type Fault struct {
	Action string // such as "eks:CreateFargateProfile" or "eks:*"
	Kind   FaultKind
	Times  int // zero: until ClearFaults
}

// Inject adds a fault. Where several cover a call, the oldest is used up first.
func (e *Endpoint) Inject(f Fault) {
	if f.Times == 0 {
		f.Times = -1
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults = append(e.faults, &f)
}

// ClearFaults removes every fault.
func (e *Endpoint) ClearFaults() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults = nil
}

func (e *Endpoint) takeFault(action string) (FaultKind, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, f := range e.faults {
		if f.Times != 0 && matchAction(f.Action, action) {
			f.Times--
			return f.Kind, true
		}
	}
	return 0, false
}

// Error is an AWS error reply.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// WriteJSON writes the error as EKS does.
func (e *Error) WriteJSON(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Amzn-Errortype", e.Code)
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(struct {
		Message string `json:"message"`
	}{e.Message})
}

func writeError(w http.ResponseWriter, service string, e *Error) {
	if slices.Contains([]string{"eks", "kms", "logs", "servicequotas", "ssm"}, service) {
		e.WriteJSON(w)
		return
	}
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(e.Status)
	layout := "<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>"
	if service == "ec2" {
		layout = "<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors></Response>"
	}
	fmt.Fprintf(w, layout, e.Code, html.EscapeString(e.Message))
}

// byService picks between the names that the three protocols give one error.
func byService[T any](service string, eks, ec2, other T) T {
	switch service {
	case "eks":
		return eks
	case "ec2":
		return ec2
	default:
		return other
	}
}

func (k FaultKind) error(service string) *Error {
	if k == Throttle {
		return &Error{
			byService(service, 429, 503, 400), byService(service, "TooManyRequestsException", "RequestLimitExceeded", "Throttling"),
			"Rate exceeded",
		}
	}
	return &Error{500, byService(service, "ServerException", "InternalError", "ServiceFailure"), "An internal error has occurred."}
}

func authenticationError(service string, err error) *Error {
	switch {
	case service == "ec2":
		return &Error{401, "AuthFailure", "AWS was not able to validate the provided access credentials"}
	case errors.Is(err, errSignature):
		return &Error{403, byService(service, "InvalidSignatureException", "", "SignatureDoesNotMatch"),
			"The request signature we calculated does not match the signature you provided. " +
				"Check your AWS Secret Access Key and signing method. Consult the service documentation for details."}
	case errors.Is(err, errUnknownKey):
		return &Error{403, byService(service, "UnrecognizedClientException", "", "InvalidClientTokenId"),
			"The security token included in the request is invalid."}
	default:
		return &Error{403, "MissingAuthenticationToken", "Request is missing Authentication Token"}
	}
}

func accessDenied(service, arn, action string) *Error {
	message := fmt.Sprintf("User: %s is not authorized to perform: %[2]s because no identity-based policy allows the %[2]s action", arn,
		action)
	if service == "ec2" {
		message = "You are not authorized to perform this operation. " + message
	}
	return &Error{403, byService(service, "AccessDeniedException", "UnauthorizedOperation", "AccessDenied"), message}
}

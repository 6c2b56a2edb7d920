// Package cloud is the lab's one AWS endpoint. It verifies and records every
// call, causes faults, and passes what is not for EKS on to moto.
package cloud

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Call is one request to the endpoint.
type Call struct {
	Time      time.Time // when it arrived
	Action    string    // as in an IAM policy: "eks:DescribeCluster"
	Principal string    // empty if the credentials were rejected
	Status    int       // zero if the reply was lost
}

// Caller is the verified origin of a request.
type Caller struct {
	Identity
	Region string
}

// Router names the action of an EKS request, without its prefix, and gives
// its handler.
type Router func(*http.Request) (action string, serve func(http.ResponseWriter, Caller))

// Endpoint is what AWS_ENDPOINT_URL points at.
type Endpoint struct {
	URL string

	server *http.Server
	issued func(secret string)

	mu              sync.Mutex
	eks             Router
	identities      map[string]Identity
	denied, allowed map[string][]string
	faults          []*Fault
	calls           []Call
	quotas          map[string]int
	volumeKey       string
}

// Listen serves on address. issued is told each secret that is handed out.
func Listen(address string, issued func(secret string)) (*Endpoint, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve AWS: %w", err)
	}
	e := &Endpoint{
		URL: "http://" + listener.Addr().String(), issued: issued,
		identities: map[string]Identity{}, denied: map[string][]string{}, allowed: map[string][]string{},
		quotas: map[string]int{},
	}
	e.server = &http.Server{Handler: http.HandlerFunc(e.serve)}
	go func() { _ = e.server.Serve(listener) }()
	return e, nil
}

// Close stops serving.
func (e *Endpoint) Close() error { return e.server.Close() }

// RouteEKS gives EKS's requests to router.
func (e *Endpoint) RouteEKS(router Router) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.eks = router
}

// Calls returns every call so far, in the order of their replies. The lab's
// own set-up is not among them.
func (e *Endpoint) Calls() []Call {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.calls)
}

func (e *Endpoint) serve(w http.ResponseWriter, r *http.Request) {
	call := Call{Time: time.Now()}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s, err := headerSignature(r)
	caller := Caller{Region: s.region}
	if err == nil {
		caller.Identity, err = e.verify(s, r, body)
	}
	service := cmp.Or(s.service, "sts")
	action, serve := e.route(service, r, body)
	call.Action, call.Principal = service+":"+action, caller.Principal

	reply, lost := httptest.NewRecorder(), false
	if err != nil && call.Action != "sts:AssumeRoleWithWebIdentity" {
		writeError(reply, service, authenticationError(service, err))
	} else if !e.permits(caller.Identity, call.Action) {
		writeError(reply, service, accessDenied(service, caller.ARN, call.Action))
	} else if kind, ok := e.takeFault(call.Action); ok && kind != LostReply {
		writeError(reply, service, kind.error(service))
	} else {
		lost = ok
		serve(reply, caller)
	}
	if !lost {
		call.Status = reply.Code
	}
	e.mu.Lock()
	e.calls = append(e.calls, call)
	e.mu.Unlock()
	if lost {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func (e *Endpoint) route(service string, r *http.Request, body []byte) (string, func(http.ResponseWriter, Caller)) {
	e.mu.Lock()
	eks := e.eks
	e.mu.Unlock()
	if service == "eks" && eks != nil {
		return eks(r)
	}
	form, _ := url.ParseQuery(string(body))
	target := r.Header.Get("X-Amz-Target")
	action := cmp.Or(target[strings.LastIndex(target, ".")+1:], form.Get("Action"), r.URL.Query().Get("Action"))
	return action, func(w http.ResponseWriter, caller Caller) {
		if e.serveCatalogue(w, action, body) {
			return
		}
		if refusal := e.quotaRefusal(r.Context(), form); refusal != nil {
			writeError(w, service, refusal)
			return
		}
		if refusal := dependencyRefusal(r.Context(), form); refusal != nil {
			writeError(w, service, refusal)
			return
		}
		if action == "GetCallerIdentity" {
			// moto does not know the keys that the lab issues.
			fmt.Fprintf(w, `<GetCallerIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">`+
				`<GetCallerIdentityResult><Arn>%s</Arn><UserId>AIDALAB</UserId><Account>%s</Account></GetCallerIdentityResult>`+
				`</GetCallerIdentityResponse>`, caller.ARN, caller.Account)
			return
		}
		e.issued(form.Get("WebIdentityToken"))
		proxy := &httputil.ReverseProxy{Transport: moto{}, Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(&url.URL{Scheme: "http", Host: motoAddress})
			p.Out.Header.Set("X-Moto-Account-Id", cmp.Or(caller.Account, Account))
		}}
		if strings.HasPrefix(action, "AssumeRole") {
			proxy.ModifyResponse = func(response *http.Response) error { return e.learnSession(form.Get("RoleArn"), response) }
		}
		if action == "DescribeInstances" && form.Get("IncludeManagedResources") != "true" {
			proxy.ModifyResponse = hideManagedInstances
		}
		proxy.ServeHTTP(w, r)
	}
}

// learnSession registers the keys in an AssumeRole reply.
func (e *Endpoint) learnSession(role string, response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	var reply struct {
		Results []struct {
			AccessKey    string `xml:"Credentials>AccessKeyId"`
			SecretKey    string `xml:"Credentials>SecretAccessKey"`
			SessionToken string `xml:"Credentials>SessionToken"`
			ARN          string `xml:"AssumedRoleUser>Arn"`
		} `xml:",any"`
	}
	if err := xml.Unmarshal(body, &reply); err != nil {
		return fmt.Errorf("read AssumeRole reply: %w", err)
	}
	for _, r := range reply.Results {
		if parts := strings.Split(role, ":"); r.AccessKey != "" && len(parts) > 4 {
			e.register(Identity{
				Account: parts[4], ARN: r.ARN, Principal: role, AccessKey: r.AccessKey, SecretKey: r.SecretKey,
				SessionToken: r.SessionToken,
			})
		}
	}
	return nil
}

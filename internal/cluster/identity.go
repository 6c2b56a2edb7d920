package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Identity tells a cluster from a later one of the same name. It is stored in
// state: "ARN@creation time" on EKS, else "uid:" and kube-system's UID.
type Identity string

// ErrGone means that the recorded cluster was deleted, or rebuilt.
var ErrGone = errors.New("the cluster is gone")

// EKSIdentity returns the identity of a described cluster.
func EKSIdentity(c *ekstypes.Cluster) Identity {
	return Identity(aws.ToString(c.Arn) + "@" + aws.ToTime(c.CreatedAt).UTC().Format(time.RFC3339Nano))
}

func (id Identity) arn() (arn.ARN, bool) {
	name, _, _ := strings.Cut(string(id), "@")
	parsed, err := arn.Parse(name)
	return parsed, err == nil
}

// Created returns when an EKS cluster was made. For any other it is zero.
func (id Identity) Created() time.Time {
	_, text, _ := strings.Cut(string(id), "@")
	created, _ := time.Parse(time.RFC3339Nano, text)
	return created
}

// Identity returns which cluster this is. On EKS it costs no request.
func (c *Cluster) Identity(ctx context.Context) (Identity, error) {
	if c.EKS != nil {
		return EKSIdentity(c.EKS), nil
	}
	if err := c.Ping(ctx); err != nil {
		return "", err
	}
	ns, err := c.Kube.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("read the namespace kube-system, whose UID identifies the cluster: %w", err)
	}
	return Identity("uid:" + ns.UID), nil
}

// DescribeRecorded describes the named EKS cluster, and checks that it is the recorded one; "" accepts
// any. The error wraps ErrGone if EKS says that it was deleted or rebuilt. It is a ConfigError if the
// credentials are for another account or region, where "not found" would prove nothing.
func (a *AWS) DescribeRecorded(ctx context.Context, name string, recorded Identity) (*ekstypes.Cluster, error) {
	described, err := a.Describe(ctx, name)
	return described, a.checkIdentity(ctx, described, err, recorded)
}

// Reconnect is Connect for a cluster that state has recorded, with the errors
// of DescribeRecorded. Any other error leaves open whether the cluster exists.
func (c *Connector) Reconnect(ctx context.Context, target Target, recorded Identity) (*Cluster, Identity, error) {
	cluster, err := c.Connect(ctx, target)
	if target.Name != "" && (cluster != nil || errors.Is(err, ErrAbsent)) {
		account, awsErr := c.AWS(ctx, target.Region)
		if awsErr != nil {
			return nil, "", awsErr
		}
		var described *ekstypes.Cluster
		if cluster != nil {
			described = cluster.EKS
		}
		err = account.checkIdentity(ctx, described, err, recorded)
	}
	if err != nil {
		return nil, "", err
	}
	current, err := cluster.Identity(ctx)
	if err != nil {
		return nil, "", err
	}
	if recorded != "" && current != recorded {
		return nil, "", fmt.Errorf("%w: the one at %s is another", ErrGone, cluster.REST.Host)
	}
	return cluster, current, nil
}

// checkIdentity turns the result of describing a cluster into DescribeRecorded's error.
func (a *AWS) checkIdentity(ctx context.Context, described *ekstypes.Cluster, err error, recorded Identity) error {
	absent := errors.Is(err, ErrAbsent)
	if described == nil && !absent {
		return err
	}
	was, known := recorded.arn()
	if !absent && (!known || EKSIdentity(described) == recorded) {
		return err
	}
	if known {
		var currentARN string
		if absent {
			if currentARN, err = a.Caller(ctx); err != nil {
				return err
			}
		} else {
			currentARN = aws.ToString(described.Arn)
		}
		now, _ := arn.Parse(currentARN)
		if now.AccountID != was.AccountID || a.Region != was.Region {
			return misconfigured(fmt.Errorf("the state is of cluster %s, but the credentials are for account %s in %s: "+
				"use credentials for account %s and region %s",
				was, now.AccountID, a.Region, was.AccountID, was.Region))
		}
	}
	if absent {
		return fmt.Errorf("%w: EKS no longer has it", ErrGone)
	}
	return fmt.Errorf("%w: it was rebuilt under the same name", ErrGone)
}

const (
	pingTimeout = 5 * time.Second
	// pingFailureTTL is how long a timeout is cached, so that each resource of a plan does not wait for it
	// again.
	pingFailureTTL = 20 * time.Second
)

type pingCache struct {
	mu    sync.Mutex
	err   error
	until time.Time
}

// Ping fails within seconds if the API server does not answer. Any answer will
// do, even a refusal.
func (a *API) Ping(ctx context.Context) error {
	a.pings.mu.Lock()
	defer a.pings.mu.Unlock()
	if time.Now().Before(a.pings.until) {
		return a.pings.err
	}
	bounded, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := a.Kube.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(bounded).Error()
	var answer apierrors.APIStatus
	if err == nil || errors.As(err, &answer) {
		return nil
	}
	err = fmt.Errorf("reach the API server at %s: %w", a.REST.Host, err)
	if ctx.Err() == nil && bounded.Err() != nil {
		a.pings.err, a.pings.until = err, time.Now().Add(pingFailureTTL)
	}
	return err
}

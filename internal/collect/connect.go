package collect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/redact"
)

const (
	// connectTimeout is how long the API server may take over its first answer.
	connectTimeout = 8 * time.Second
	// requestTimeout bounds one lookup, and pageTimeout one page of a list.
	requestTimeout = 10 * time.Second
	pageTimeout    = 20 * time.Second
)

// Connection is the outcome of one attempt to reach a cluster.
type Connection struct {
	input.Connection
	EKS    *input.Cluster
	Groups input.Fact[model.APIGroups]
	// API and Cluster are nil if there is no API server.
	API     APIServer
	Cluster *cluster.Cluster

	aws *cluster.AWS
	// overlay, if set, stands between the inputs and AWS.
	overlay func(input.AWS) input.AWS
	// unavailable, if set, returns the source of an input that cannot be read through this connection.
	unavailable func(*input.Info) input.Source
}

// Dialer reaches a cluster. One that is absent or does not answer is a Connection;
// the error is a cluster.ConfigError, or ctx's.
type Dialer func(context.Context) (Connection, error)

// Dial returns the Dialer of a target. It asks for the API groups, and only for them. That
// gives one verdict on the connection, and one TLS handshake for the lists to share.
func Dial(connector *cluster.Connector, target cluster.Target) Dialer {
	return func(ctx context.Context) (conn Connection, err error) {
		bounded, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		c, err := connector.Connect(bounded, target)
		if c != nil && c.EKS != nil {
			conn.EKS, conn.aws = input.ClusterFromEKS(c.EKS), c.AWS
		}
		switch {
		case errors.Is(err, cluster.ErrAbsent):
			conn.Error = input.ClusterAbsent
		case errors.Is(err, cluster.ErrNoEndpoint), conn.EKS.Creating() && err == nil:
			conn.Error = input.NoEndpoint
		case cluster.Denied(err):
			conn.Error = input.DescribeDenied
		case err != nil:
			conn.Error = input.Unreachable
		default:
			err = conn.readGroups(ctx, c)
		}
		switch {
		case ctx.Err() != nil:
			return Connection{}, ctx.Err()
		case cluster.IsConfigError(err):
			return Connection{}, err
		case err != nil:
			conn.Detail = redact.Text(cluster.Brief(err))
		}
		return conn, nil
	}
}

func (conn *Connection) readGroups(ctx context.Context, c *cluster.Cluster) error {
	conn.Server = redact.Text(c.REST.Host)
	if err := c.AwaitLogin(ctx); err != nil {
		conn.Error = input.Unauthorized
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	groups, err := input.ReadAPIGroups(ctx, Kubernetes(c.API))
	var status apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err),
		err != nil && (strings.Contains(err.Error(), `"system:anonymous"`) || strings.Contains(err.Error(), "getting credentials")):
		if conn.Error = input.Unauthorized; c.SignsTokens {
			conn.Principal, _ = c.AWS.Caller(ctx)
		}
	case err == nil, apierrors.IsForbidden(err):
		// An API server that has just started refuses everyone until it has read its roles.
		conn.Groups, conn.API, conn.Cluster = groups, Kubernetes(c.API), c
		return nil
	case errors.As(err, &status):
		conn.Error = input.NotReady
	default:
		if conn.Error = input.Unreachable; ctx.Err() != nil {
			return fmt.Errorf("no answer within %s", connectTimeout)
		}
	}
	return err
}

// DialAccount returns a Dialer that reaches only AWS, and describes the cluster if it is named and exists.
func DialAccount(connector *cluster.Connector, target cluster.Target) Dialer {
	return func(ctx context.Context) (conn Connection, err error) {
		bounded, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		if target.Name != "" {
			conn.EKS = &input.Cluster{Name: target.Name}
		}
		if conn.aws, err = connector.AWS(bounded, target.Region); cluster.IsConfigError(err) {
			return conn, err
		} else if err != nil {
			// STS is busy, which leaves the verdict unknown and is no mistake of the user's.
			failed := input.Source{State: input.Failed, Detail: redact.Text(err.Error())}
			conn.unavailable = func(*input.Info) input.Source { return failed }
		}
		if err != nil || target.Name == "" {
			return conn, ctx.Err()
		}
		switch described, err := conn.aws.Describe(bounded, target.Name); {
		case cluster.IsConfigError(err):
			return conn, err
		case errors.Is(err, cluster.ErrAbsent):
			conn.EKS = nil
		case err != nil:
			conn.unavailable = func(info *input.Info) (source input.Source) {
				if info == input.FargateProfiles.Input() {
					source = awsSourceOf(err, "eks:DescribeCluster")
				}
				return source
			}
		default:
			conn.EKS = input.ClusterFromEKS(described)
		}
		return conn, ctx.Err()
	}
}

// DialOverlaid returns a Dialer that reaches only AWS, and sees it through an overlay.
func DialOverlaid(account *cluster.AWS, overlay func(input.AWS) input.AWS) Dialer {
	return func(context.Context) (Connection, error) { return Connection{aws: account, overlay: overlay}, nil }
}

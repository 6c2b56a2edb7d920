// Package teardown empties a cluster of what would outlive it in the cloud, while its controllers still work.
//
// It deletes only Kubernetes objects, and leaves the rest to their controllers. It never removes a finalizer, and never writes to AWS.
package teardown

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/leftovers"
	"terraform-provider-preflight/internal/redact"
)

// Target is the one cluster that a teardown may touch.
type Target struct {
	Connector *cluster.Connector
	cluster.Target
	// Identity is empty for whichever cluster the target is at first.
	Identity cluster.Identity
	// VPC serves to find the leftovers of a cluster that is gone. It may be empty.
	VPC string
}

// Scope says what is to go.
type Scope struct {
	Keep Keep
	// Volumes adds the claims whose volumes are not retained.
	Volumes bool
}

// VPCOf returns that of an EKS cluster, or "" for nil.
func VPCOf(c *ekstypes.Cluster) string {
	if c == nil || c.ResourcesVpcConfig == nil {
		return ""
	}
	return aws.ToString(c.ResourcesVpcConfig.VpcId)
}

// session is the connection of one teardown.
type session struct {
	target Target
	scope  Scope

	cluster *cluster.Cluster
	reader  *reader
	// finder is nil for a cluster that is not reached by its EKS name.
	finder *leftovers.Finder
}

// connect makes sure that the cluster is still the recorded one. The error wraps cluster.ErrGone if it is not.
func (s *session) connect(ctx context.Context) error {
	c, identity, err := s.target.Connector.Reconnect(ctx, s.target.Target, s.target.Identity)
	if errors.Is(err, cluster.ErrNoEndpoint) || (err == nil && c.EKS != nil && c.EKS.Status == ekstypes.ClusterStatusDeleting) {
		return fmt.Errorf("%w: it has no API server that lasts", cluster.ErrGone)
	}
	if err != nil {
		return err
	}
	s.cluster, s.target.Identity = c, identity
	if s.finder == nil && c.EKS != nil {
		s.target.VPC = VPCOf(c.EKS)
		s.finder = leftovers.NewFinder(c.AWS, leftovers.Cluster{Name: s.target.Name, VPC: s.target.VPC, Created: identity.Created()},
			s.scope.Keep.id)
	}
	if s.reader != nil {
		return nil
	}
	if err := c.AwaitLogin(ctx); err != nil {
		return err
	}
	if err := c.Ping(ctx); err != nil {
		return err
	}
	s.reader, err = newReader(ctx, c.API)
	return err
}

func (s *session) clusterName() string {
	if s.target.Name != "" || s.cluster == nil {
		return s.target.Name
	}
	return redact.Text(s.cluster.REST.Host)
}

func (s *session) plan(ctx context.Context, forWrites bool) (*plan, error) {
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	p, err := s.reader.take(ctx, s.scope, forWrites)
	if err == nil && s.finder != nil {
		s.finder.Note(p.inAWS)
	}
	return p, err
}

func (s *session) find(ctx context.Context) (leftovers.Found, error) {
	if s.finder == nil {
		return leftovers.Found{}, nil
	}
	return s.finder.Find(ctx)
}

// Look lists what a teardown would do. For a cluster that is gone it lists what is left in AWS. It only reads.
func Look(ctx context.Context, target Target, scope Scope) (List, error) {
	s := &session{target: target, scope: scope}
	p, err := s.plan(ctx, true)
	if errors.Is(err, cluster.ErrGone) {
		return Leftovers(ctx, target, scope)
	}
	if err != nil {
		return List{}, err
	}
	list := newList(s.clusterName())
	list.addPlan(p, p.steps)
	list.NotProved = append(list.NotProved, p.unusedKeeps()...)
	found, err := s.find(ctx)
	list.addFound(found, len(list.Delete) == 0)
	return list, err
}

// Leftovers lists what a cluster that is gone has left in AWS. With an error, the list only says that it is gone.
func Leftovers(ctx context.Context, target Target, scope Scope) (List, error) {
	list := newList(target.Name)
	list.Gone = true
	if target.Name == "" {
		return list, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	account, err := target.Connector.AWS(ctx, target.Region)
	if err != nil {
		return list, err
	}
	gone := leftovers.Cluster{Name: target.Name, VPC: target.VPC, Created: target.Identity.Created(), Gone: true}
	successor, err := account.Describe(ctx, target.Name)
	switch {
	case errors.Is(err, cluster.ErrAbsent):
	case err != nil:
		return list, err
	case target.Identity != "" && cluster.EKSIdentity(successor) != target.Identity:
		gone.Replaced = aws.ToTime(successor.CreatedAt)
	default:
		// It is being made or deleted. What EKS still uses is no leftover.
		gone = leftovers.Cluster{Name: target.Name, VPC: VPCOf(successor), Created: aws.ToTime(successor.CreatedAt)}
	}
	found, err := leftovers.NewFinder(account, gone, scope.Keep.id).Find(ctx)
	list.addFound(found, true)
	return list, err
}

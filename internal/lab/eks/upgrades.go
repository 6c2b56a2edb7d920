package eks

import "fmt"

// Insight is one of EKS's checks before an upgrade to Kubernetes.
type Insight struct{ Name, Kubernetes, Status, Reason string }

// AddInsight adds one.
func (s *Server) AddInsight(i Insight) { s.locked(func() { s.insights = append(s.insights, i) }) }

func (s *Server) routeUpgrades() {
	s.handle("POST /clusters/{cluster}/insights", "ListInsights", func(request) (object, error) {
		found := []object{}
		for n, i := range s.insights {
			found = append(found, object{
				"id": fmt.Sprintf("insight-%d", n), "name": i.Name, "category": "UPGRADE_READINESS", "kubernetesVersion": i.Kubernetes,
				"insightStatus": object{"status": i.Status, "reason": i.Reason},
			})
		}
		return object{"insights": found}, nil
	})
	s.handle("POST /clusters/{cluster}/updates", "UpdateClusterVersion", func(r request) (object, error) {
		var in struct{ Version string }
		if err := r.decode(&in); err != nil {
			return nil, err
		}
		if !supported(in.Version) || minorOf(in.Version) != minorOf(s.cluster.Version)+1 {
			return nil, invalidParameter("Unsupported Kubernetes minor version update from %s to %s", s.cluster.Version, in.Version)
		}
		// Only what EKS says changes. The API server stays as it is.
		s.cluster.Version = in.Version
		u := &update{ID: uuid(), Status: "Successful", Type: "VersionUpdate", CreatedAt: stamp(), Errors: []updateError{}}
		s.updates[u.ID] = u
		return object{"update": u}, nil
	})
}

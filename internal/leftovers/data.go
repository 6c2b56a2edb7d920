package leftovers

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// addVolumes adds those that a living cluster was to delete, or all that bear the name of one that is gone.
func (s *sorting) addVolumes() {
	for id, volume := range s.ebsVolumes {
		t := ec2Tags(volume.Tags)
		l := Leftover{Kind: Volume, ID: id, Command: s.command("ec2 delete-volume", "--volume-id", id)}
		if claim := t["kubernetes.io/created-for/pvc/name"]; claim != "" {
			l.Note = "with the data of claim " + t["kubernetes.io/created-for/pvc/namespace"] + "/" + claim
		}
		isUnused := volume.State == ec2types.VolumeStateAvailable
		switch {
		case s.volumes.Has(id) && volume.State == ec2types.VolumeStateDeleting:
			l.Command = ""
			s.add(l)
		case s.volumes.Has(id) && volume.State != ec2types.VolumeStateDeleted:
			s.add(l)
		case s.cluster.Gone && t.ofVolumeDriver() && t.nameCluster(s.cluster.Name) && s.inLifetime(aws.ToTime(volume.CreateTime)):
			l.Doubt = "a volume has no VPC, and one that was retained on purpose looks the same"
			if !isUnused {
				l.Doubt += "; it is attached now"
			}
			s.add(l)
		}
	}
}

func logGroupOf(cluster string) string { return "/aws/eks/" + cluster + "/cluster" }

func (s *sorting) addLogGroup() {
	if s.hasLogGroup {
		name := logGroupOf(s.cluster.Name)
		command := s.command("logs delete-log-group", "--log-group-name", name)
		s.add(Leftover{Kind: LogGroup, ID: name, Note: "with the control plane's logs", Command: command, Abandoned: true})
	}
}

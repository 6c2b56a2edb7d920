package collect

import (
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/coredns"
	"terraform-provider-preflight/internal/model/logtail"
)

type containerLog struct {
	pod       model.Ref
	container string
	previous  bool
}

// A parsedLog waits for the dump's time, from which klog's times take their year.
type parsedLog struct {
	excerpt logtail.Excerpt
	// dns is nil for another container.
	dns *coredns.Log
}

func (f *files) log(namespace, pod, container string, previous bool, tail string) {
	log := parsedLog{excerpt: logtail.Read(tail)}
	if container == "coredns" || container == "dns" {
		dns := coredns.ReadLog(tail)
		log.dns = &dns
	}
	f.logs[containerLog{model.Ref{Kind: "Pod", Namespace: namespace, Name: pod}, container, previous}] = log
}

func (f *files) saveLogs() {
	for source, log := range f.logs {
		name := input.ContainerName(input.LogRequest{Pod: source.pod, Container: source.container})
		// The plain log of a container that is waiting to restart is that of its last run.
		_, hasPrevious := f.logs[containerLog{source.pod, source.container, true}]
		lastRun := source.previous || !hasPrevious

		log.excerpt.AWS.At = logtail.WithYear(log.excerpt.AWS.At, f.Time)
		if !source.previous {
			f.Save(input.AWSFailures, name, input.Known(log.excerpt.AWS))
		}
		if lastRun {
			f.Save(input.ContainerLogs, name, input.Known(log.excerpt))
		}
		if log.dns == nil {
			continue
		}
		log.dns.FaultAt = logtail.WithYear(log.dns.FaultAt, f.Time)
		if !source.previous {
			f.Save(input.DNSLogs, source.pod.String(), input.Known(*log.dns))
		}
		if lastRun {
			f.Save(input.DNSCrashLogs, source.pod.String(), input.Known(*log.dns))
		}
	}
}

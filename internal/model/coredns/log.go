package coredns

import (
	"regexp"
	"strings"
	"time"

	"terraform-provider-preflight/internal/model/logtail"
	"terraform-provider-preflight/internal/redact"
)

// Fault is why CoreDNS could not read the Kubernetes API.
type Fault string

// The faults that a log can show.
const (
	Unauthorized Fault = "unauthorized"
	Forbidden    Fault = "forbidden"
	Unreachable  Fault = "unreachable"
	// Unexplained is all that 1.12.4 to 1.13.1 say.
	Unexplained Fault = "unexplained"
)

// RetryWindow is the time within which a fault that persists is logged again: a
// failed watch is retried after at most a minute.
const RetryWindow = 90 * time.Second

// Log is what matters in a container's log. It quotes causes, never the log.
type Log struct {
	// Fault is the latest, FaultText its cause, and FaultAt its time if the log has times.
	Fault     Fault     `json:"fault,omitempty"`
	FaultText string    `json:"faultText,omitempty"`
	FaultAt   time.Time `json:"faultAt,omitzero"`
	// AtStartup is set for a fault with no time that was last logged while CoreDNS waited for its first sync.
	AtStartup bool `json:"atStartup,omitempty"`
	// Waiting is set when the kubernetes plugin was reported as not ready.
	Waiting     bool   `json:"waiting,omitempty"`
	Loop        string `json:"loop,omitempty"`
	ConfigError string `json:"configError,omitempty"`
}

// Every pattern has a space in it, so no name in a logged query can imitate one.
var (
	apiFailure = regexp.MustCompile(`(?i)failed to (?:list|watch)|Kubernetes API connection failure|plugin/kubernetes: Unhandled Error`)
	faults     = []struct {
		fault Fault
		cause *regexp.Regexp
	}{
		{Unauthorized, regexp.MustCompile(`Unauthorized|the server has asked for the client to provide credentials`)},
		{Forbidden, regexp.MustCompile(`\S+ is forbidden: .*|unknown \(get \S+\)`)},
		{Unreachable, regexp.MustCompile(`dial tcp [^"]*|x509: [^"]*|TLS handshake timeout|client connection lost|i/o timeout`)},
	}
	waiting     = regexp.MustCompile(`(?:Still waiting on|Plugins not ready): "[^"]*kubernetes|unsynced Kubernetes API`)
	loop        = regexp.MustCompile(`Loop \(.*?\) detected for zone "[^"]*"|Forwarding loop detected in "[^"]*" zone|Seen "HINFO IN .*loop detected`)
	configError = regexp.MustCompile(`\S+:\d+ - (?:Error during parsing|Syntax error): .*` +
		`|(?:Corefile changed but reload failed|Restart failed): .*` +
		`|^plugin/\w+: .*|^error inspecting server blocks: .*|^cannot serve .*`)
)

const (
	maxQuote = 300
	// linesPerRetry is two for each of the three kinds that CoreDNS watches. They may come between its last failed probe and its sync.
	linesPerRetry = 6
)

// ReadLog reads a log whose lines may begin with the kubelet's timestamps. For others, see logtail.SplitTime.
func ReadLog(text string) Log {
	var log Log
	var sinceWaiting int
	for line := range strings.Lines(text) {
		at, line := logtail.SplitTime(strings.TrimSpace(line))
		switch {
		case apiFailure.MatchString(line):
			log.noteFault(at, line)
			sinceWaiting++
		case waiting.MatchString(line):
			log.Waiting, sinceWaiting = true, 0
		case loop.MatchString(line):
			log.Loop = quote(loop.FindString(line))
		case strings.Contains(line, "Reloading complete"):
			log.ConfigError = ""
		case configError.MatchString(line) && !strings.Contains(line, "/var/run/secrets") && !strings.Contains(line, "in-cluster configuration"):
			log.ConfigError = quote(configError.FindString(line))
		}
	}
	log.AtStartup = log.Fault != "" && log.FaultAt.IsZero() && log.Waiting && sinceWaiting <= linesPerRetry
	return log
}

func (l *Log) noteFault(at time.Time, line string) {
	for _, f := range faults {
		if cause := f.cause.FindString(line); cause != "" {
			l.Fault, l.FaultText, l.FaultAt = f.fault, quote(cause), at
			return
		}
	}
	// Some versions follow the line that has the cause with one that has none.
	if l.Fault == "" || l.Fault == Unexplained {
		l.Fault, l.FaultAt = Unexplained, at
	}
}

func quote(s string) string {
	s = redact.Text(s)
	if len(s) > maxQuote {
		s = strings.ToValidUTF8(s[:maxQuote], "") + "…"
	}
	return s
}

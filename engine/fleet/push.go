package fleet

import (
	"context"
	"encoding/json/jsontext"
	"sync"
	"sync/atomic"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
)

// Push runs one state on many hosts.
type Push struct {
	Hosts []Host
	// Job is the run, with its files named as they are here.
	Job     Job
	Version string
	// Load loads the state as a host with these facts will. Calls never overlap.
	Load func(h *Host, facts map[string]jsontext.Value) (*engine.Graph, []schema.Problem)
	// LXDConnection gives the spec of a connection; "" is the default.
	LXDConnection func(name string) (jsontext.Value, error)

	Forks int
	// Batches are the sizes of the waves of hosts, the last repeating. No host starts once more than MaxFailures have failed.
	Batches     []int
	MaxFailures int
	Sudo        bool
	SSHConfig   string
	SSHEnv      []string
	Live        *report.Live

	loading  sync.Mutex
	logins   logins
	binaries binaries
	packer   pack.Packer
	servers  parallel.Memo[*lxdconn.Server]
	secrets  parallel.Memo[string]
}

// Run gives one report for all the hosts.
func (p *Push) Run(ctx context.Context) *report.Document {
	p.binaries.version = p.Version
	p.logins.retrying = make(chan struct{}, maxRetrying)
	names := make([]string, len(p.Hosts))
	for i, h := range p.Hosts {
		names[i] = h.Name
	}
	merger := report.NewMerger(report.ModeOf(p.Job.Apply), names)
	var failures, done atomic.Int64
	p.Live.Count(0, len(p.Hosts))
	for start, wave := 0, 0; start < len(p.Hosts); wave++ {
		size := len(p.Hosts) - start
		if len(p.Batches) > 0 {
			size = min(size, max(1, p.Batches[min(wave, len(p.Batches)-1)]))
		}
		parallel.Each(size, p.Forks, func(i int) {
			if i += start; ctx.Err() != nil || failures.Load() > int64(p.MaxFailures) {
				return
			}
			doc, reached, err := p.visit(progress.For(ctx, names[i]), &p.Hosts[i])
			if merger.Add(i, doc, reached, err); err != nil || !doc.Succeeded() {
				failures.Add(1)
			}
			p.Live.Status(names[i], "")
			p.Live.Count(int(done.Add(1)), len(p.Hosts))
		})
		start += size
	}
	doc := merger.Document()
	doc.Interrupted = doc.Interrupted || ctx.Err() != nil
	return doc
}

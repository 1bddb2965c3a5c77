package fleet

import (
	"cmp"
	"sync"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema/source"
)

// tally gathers what has come of a job on each host. It is safe for concurrent use.
type tally struct {
	names  []string
	merger *report.Merger
	live   *report.Live
	// interrupted is set at the end.
	interrupted bool

	mu           sync.Mutex
	done, failed int
	saved        map[string]*planfile.Plan
}

func (c *controller) newTally(names []string) *tally {
	t := &tally{names: names, merger: report.NewMerger(c.Job.Mode(), names), live: c.live, saved: map[string]*planfile.Plan{}}
	if c.roster != nil {
		for _, group := range c.roster.outline.Groups {
			t.merger.AddGroup(group.Name, group.Hosts)
		}
	}
	t.live.Count(0, len(names))
	return t
}

func (t *tally) add(host int, o outcome) {
	t.merger.Add(host, o.doc, o.reached, o.err)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done++
	if !o.succeeded() {
		t.failed++
	}
	if o.saved != nil {
		t.saved[t.names[host]] = o.saved
	}
	t.live.Status(t.names[host], "")
	t.live.Count(t.done, len(t.names))
}

func (t *tally) failures() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failed
}

func (t *tally) document() *report.Document {
	doc := t.merger.Document()
	doc.Interrupted = doc.Interrupted || t.interrupted
	return doc
}

// jobFor gives the job of the host with some name.
type jobFor func(host string) engine.Job

// runAsPlanned has the job run on some hosts. It saves their plans as one, or first holds every one of them to a plan that was.
func (c *controller) runAsPlanned(hosts []string, run func(jobFor) *tally) *report.Document {
	jobOf := func(host string) engine.Job {
		job := c.Job
		if c.Job.Expect != nil {
			job.Expect = c.Job.Expect.Hosts[host]
		}
		return job
	}
	if c.Job.Expect != nil {
		refusal := c.compare(hosts, jobOf, run)
		if !refusal.Succeeded() {
			return refusal
		}
	}
	t := run(jobOf)
	doc := t.document()
	if !c.Job.Save {
		return doc
	}
	var plan *planfile.Plan
	if doc.Succeeded() && len(t.saved) == len(hosts) {
		plan = planfile.Join(c.Job.Request, c.savedTargets(), t.saved)
	}
	doc.Problems = append(doc.Problems, source.ProblemsOf(c.Runtime.Saved(plan))...)
	return doc
}

// compare plans again on every host, and gives a report with each way in which that departs from the saved plan.
func (c *controller) compare(hosts []string, jobOf jobFor, run func(jobFor) *tally) *report.Document {
	refusal := report.New(report.ModeOf(c.Job.Apply))
	refusal.Problems = source.ProblemsOf(c.Job.Expect.CheckHosts(hosts))
	if refusal.Problems != nil {
		return refusal
	}
	doc := run(func(host string) engine.Job {
		job := jobOf(host)
		job.Apply = false
		return job
	}).document()
	refusal.Problems = doc.Problems
	refusal.Interrupted = doc.Interrupted
	return refusal
}

func (c *controller) savedTargets() planfile.Targets {
	t := c.Targets
	return planfile.Targets{Hosts: t.Hosts, Inventories: t.Inventories, Limit: t.Limit, Shard: t.Shard, Sudo: c.Sudo, SSHConfig: c.SSHConfig}
}

// Adopt takes over from a saved plan the hosts, and the way to them, unless the command line names some itself.
func (p *Push) Adopt(saved planfile.Targets) {
	if p.Targets.Hosts == nil && p.Targets.Inventories == nil {
		p.Targets.Hosts = saved.Hosts
		p.Targets.Inventories = saved.Inventories
	}
	p.Targets.Limit = cmp.Or(p.Targets.Limit, saved.Limit)
	p.Targets.Shard = cmp.Or(p.Targets.Shard, saved.Shard)
	p.SSHConfig = cmp.Or(p.SSHConfig, saved.SSHConfig)
	p.Sudo = p.Sudo || saved.Sudo
}

package fleet

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// waves is a Pace for some number of hosts.
type waves struct {
	sizes       []int
	maxFailures int
}

func (p Pace) waves(hosts int) (waves, error) {
	w := waves{maxFailures: hosts}
	for _, text := range p.Batches {
		size, err := portion(text, hosts)
		if err != nil {
			return w, fmt.Errorf("--batch: %w", err)
		}
		w.sizes = append(w.sizes, max(size, 1))
		w.maxFailures = 0 // with waves, the first failure stops the run
	}
	if w.sizes == nil {
		w.sizes = []int{hosts}
	}
	if p.MaxFailures == "" {
		return w, nil
	}
	most, err := portion(p.MaxFailures, hosts)
	if err != nil {
		return w, fmt.Errorf("--max-failures: %w", err)
	}
	w.maxFailures = most
	return w, nil
}

// portion reads a number of hosts, or a percentage of total that is rounded down.
func portion(text string, total int) (int, error) {
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || (percent && n > 100) {
		return 0, fmt.Errorf("%q is neither a number of hosts nor a percentage", text)
	}
	if percent {
		return total * n / 100, nil
	}
	return n, nil
}

func (w waves) size(wave int) int { return w.sizes[min(wave, len(w.sizes)-1)] }

// runWaves runs a job on every host. One that only compares a saved plan changes nothing, so needs no waves.
func (c *controller) runWaves(ctx context.Context, jobOf jobFor) *tally {
	t := c.newTally(c.hostNames())
	pace := c.waves
	sample := jobOf("")
	if sample.Apply != c.Job.Apply {
		pace = waves{sizes: []int{len(c.hosts)}, maxFailures: len(c.hosts)}
	}
	first := 0
	for wave := 0; first < len(c.hosts) && t.failures() <= pace.maxFailures; wave++ {
		outcomes := make([]*outcome, min(pace.size(wave), len(c.hosts)-first))
		parallel.Each(len(outcomes), c.Pace.Forks, func(i int) {
			name := c.hosts[first+i].Name
			if ctx.Err() == nil && t.failures() <= pace.maxFailures {
				result := c.runOn(progress.For(ctx, name), first+i, jobOf(name))
				t.add(first+i, result)
				outcomes[i] = result.withoutResources()
			}
		})
		if sample.Apply && sample.UndoOnFailure && c.Pace.Batches != nil && t.failures() > pace.maxFailures {
			c.undoWave(ctx, t, first, outcomes)
		}
		first += len(outcomes)
	}
	t.interrupted = ctx.Err() != nil
	return t
}

// withoutResources keeps of an outcome what the end of its wave needs.
func (o outcome) withoutResources() *outcome {
	if o.doc != nil {
		o.doc = new(*o.doc)
		o.doc.Resources = nil
	}
	return &o
}

// undoWave takes back the run on the hosts of a wave, if a resource has failed on any. Each of those has undone its own.
func (c *controller) undoWave(ctx context.Context, t *tally, first int, outcomes []*outcome) {
	hasFailed := func(o *outcome) bool { return o != nil && o.doc != nil && o.doc.Summary.Failed > 0 }
	if !slices.ContainsFunc(outcomes, hasFailed) {
		return
	}
	undo := engine.Job{Options: engine.Options{
		Apply:    true,
		Jobs:     c.Job.Jobs,
		LockWait: max(c.Job.LockWait, modules.Duration(time.Minute)),
		Rollout:  c.Job.Rollout,
		Undo:     &engine.Past{Rollout: c.Job.Rollout},
	}}
	parallel.Each(len(outcomes), c.Pace.Forks, func(i int) {
		o := outcomes[i]
		// A host whose connection was lost may have changed anything.
		mayHaveChanged := o != nil && o.reached && (o.doc == nil || (o.doc.Run != 0 && !o.doc.Undone))
		if !mayHaveChanged || hasFailed(o) {
			return
		}
		name := c.hosts[first+i].Name
		result := c.runOn(progress.For(ctx, name), first+i, undo)
		t.merger.AddUndo(first+i, result.doc, result.err)
		c.live.Status(name, "")
	})
}

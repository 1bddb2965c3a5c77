// Package roletest tries a state on throwaway LXD instances. It plans and applies there, and holds the state to two
// promises: the apply does what the plan firmly said, and a second plan is empty.
package roletest

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// Mode is that of a test's report.
const Mode = "test"

// Test is one state, and the images to try it on.
type Test struct {
	// Push runs the state on an instance. The test gives it its targets, and says whether it applies.
	Push fleet.Push
	// Images are as lxd.instance takes them.
	Images   []string
	Instance Instance
	// Keep leaves the instances running. No later test removes them.
	Keep bool
	// Timeout is how long one image may take, apart from the removal of its instance.
	Timeout time.Duration

	// Load gives a state that the test has written, ready to run on this machine. It makes or removes an instance.
	Load func(ctx context.Context, job engine.Job, state []byte) *engine.State
	// CacheDir is the program's.
	CacheDir string
}

// Instance says where the instances are made, and how. Each field is as in lxd.instance, and may be empty.
type Instance struct {
	Connection, Project, Type string
	Profiles                  []string
	Config                    map[string]string
}

// check finds the faults of what comes from flags.
func (t *Test) check() error {
	switch {
	case len(t.Images) == 0 || slices.Contains(t.Images, ""):
		return errors.New("name an image with --image: an alias or a fingerprint on the server, or REMOTE:ALIAS")
	case slices.Contains(t.Push.Job.Paths, source.Stdin):
		return errors.New("a test needs its state in files")
	case t.Timeout <= 0:
		return errors.New("--timeout must be more than 0")
	}
	for i, image := range t.Images {
		if slices.Contains(t.Images[:i], image) {
			return fmt.Errorf("--image %s is given twice", image)
		}
	}
	return t.Push.Job.Check()
}

// Run gives a report with a host for each image, and a resource for each of its stages. With engine.ErrInvalid no
// instance has been made. With any other error there is no report.
func (t Test) Run(ctx context.Context) (*report.Document, error) {
	started := time.Now()
	if err := t.check(); err != nil {
		return nil, err
	}
	t.Instance.Project = cmp.Or(t.Instance.Project, "default")
	t.serializeLoads()
	doc := report.New(Mode)
	state, problems := t.validate(ctx)
	doc.Name = state.Name
	doc.Problems = problems
	if len(problems) > 0 {
		return doc, engine.ErrInvalid
	}
	ctx, release := t.Push.Interruptible(ctx)
	defer release()
	l, err := t.openLab(ctx, state)
	if err == nil {
		defer l.server.Close()
		err = l.runAll(ctx, doc)
	}
	doc.Problems = source.ProblemsOf(err)
	doc.Interrupted = ctx.Err() != nil
	doc.DurationMS = time.Since(started).Milliseconds()
	return doc, nil
}

// serializeLoads keeps the loads for different images from overlapping, since they share the program's plugins.
func (t *Test) serializeLoads() {
	var loading sync.Mutex
	given := *t
	t.Push.Load = func(ctx context.Context, job engine.Job) *engine.State {
		loading.Lock()
		defer loading.Unlock()
		return given.Push.Load(ctx, job)
	}
	t.Push.Declared = func(ctx context.Context, job engine.Job) (*schema.Document, error) {
		loading.Lock()
		defer loading.Unlock()
		return given.Push.Declared(ctx, job)
	}
	t.Load = func(ctx context.Context, job engine.Job, state []byte) *engine.State {
		loading.Lock()
		defer loading.Unlock()
		return given.Load(ctx, job, state)
	}
}

// validate finds the problems that the state would have on any image, before an instance is made for it. What may
// come of this machine's facts is left for the plan to find. The document serves for its name and its connections.
func (t *Test) validate(ctx context.Context) (*schema.Document, []source.Problem) {
	doc := &schema.Document{}
	var usesFacts atomic.Bool
	var isSpread bool
	p := t.Push
	p.Targets = fleet.Targets{Hosts: []string{"lxd://trueup-test"}}
	p.Load = func(ctx context.Context, job engine.Job) *engine.State {
		own := job.Facts
		job.Facts = func(name string) (jsontext.Value, error) {
			usesFacts.Store(true)
			return own(name)
		}
		state := t.Push.Load(ctx, job)
		doc = state.Doc
		isSpread = isSpread || doc.IsSpread()
		return state
	}
	problems := p.Validate(ctx)
	if isSpread {
		return doc, source.ProblemsOf(engine.ErrSpread)
	}
	if len(problems) == 0 || !usesFacts.Load() {
		return doc, problems
	}
	// A load that has problems may have ended before the connections.
	declared, err := t.Push.Declared(ctx, t.Push.Job)
	if err != nil {
		return doc, source.ProblemsOf(err)
	}
	return declared, nil
}

// runAll removes what killed tests have left, and then tries all the images at once.
func (l *lab) runAll(ctx context.Context, doc *report.Document) (err error) {
	live := l.Push.Live()
	defer live.Close()
	live.Count(0, len(l.Images))
	doc.Notices, err = l.sweep(ctx)
	if err != nil {
		return err
	}
	trials := make([]*trial, len(l.Images))
	var done atomic.Int64
	parallel.Each(len(trials), len(trials), func(i int) {
		trials[i] = &trial{lab: l, image: l.Images[i], live: live}
		trials[i].run(ctx)
		live.Count(int(done.Add(1)), len(trials))
	})
	for _, t := range trials {
		t.addTo(doc)
	}
	return nil
}

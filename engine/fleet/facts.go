package fleet

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema/facts"
)

// A host gathers only the facts that it is asked for. The controller learns which those will be by loading the state with
// its own, and asks for them all at once. Only a branch that its own facts do not take costs a further question.

// gather gives facts of this machine.
func gather(names []string) map[string]toldFact {
	told := map[string]toldFact{}
	for _, name := range names {
		v, err := facts.Gather(name)
		told[name] = toldFact{Value: v}
		if err != nil {
			told[name] = toldFact{Error: err.Error()}
		}
	}
	return told
}

func (f toldFact) result() (jsontext.Value, error) {
	if f.Error != "" {
		return nil, errors.New(f.Error)
	}
	return f.Value, nil
}

// standIn gives this machine's facts for every host, and notes which are used.
type standIn struct {
	known map[string]toldFact
	// own are the names that states have used of their own host, and others those of other hosts.
	own, others []string
	// uses counts the questions.
	uses int
}

// noting gives a source that adds to a list of names.
func (s *standIn) noting(names *[]string) facts.Source {
	return func(name string) (jsontext.Value, error) {
		s.uses++
		*names = lists.AppendNew(*names, name)
		return s.get(name)
	}
}

// get is the facts.Source of this machine.
func (s *standIn) get(name string) (jsontext.Value, error) {
	if _, known := s.known[name]; !known {
		maps.Copy(s.known, gather([]string{name}))
	}
	return s.known[name].result()
}

// ask has the host gather some facts, which the session then knows.
func (s *session) ask(names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := s.send(message{Gather: names}); err != nil {
		return err
	}
	m, err := s.receive()
	maps.Copy(s.facts, m.Facts)
	return err
}

// fact is the facts.Source of the host.
func (s *session) fact(name string) (jsontext.Value, error) {
	if _, known := s.facts[name]; !known {
		if err := s.ask([]string{name}); err != nil {
			return nil, err
		}
	}
	return s.facts[name].result()
}

// visit connects to a host just for some questions.
func (c *controller) visit(ctx context.Context, h *Host, work func(context.Context, *hostRun) error) error {
	progress.Report(ctx, "asking")
	s, err := c.connect(ctx, h)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, readyLimit)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { s.hangUp() })
	defer stop()
	r := &hostRun{controller: c, session: s, host: h}
	err = r.greet(ctx)
	if err == nil {
		err = work(ctx, r)
	}
	complaint := s.hangUp()
	if err != nil {
		return explain(cmp.Or(context.Cause(ctx), err), complaint)
	}
	return nil
}

// survey reads of every host the facts that other hosts use.
func (c *controller) survey(ctx context.Context) {
	parallel.Each(len(c.hosts), c.Pace.Forks, func(i int) {
		h := &c.hosts[i]
		c.surveyHost(progress.For(ctx, h.Name), i, c.standIn.others)
		c.live.Status(h.Name, "")
	})
}

// surveyHost adds to what is known of the host with an index. All other hosts then see the same, whatever its own run changes.
func (c *controller) surveyHost(ctx context.Context, i int, names []string) {
	var told map[string]toldFact
	err := c.visit(ctx, &c.hosts[i], func(_ context.Context, r *hostRun) error {
		told = r.facts
		return r.ask(names)
	})
	if c.surveyed[i] == nil {
		c.surveyed[i] = map[string]toldFact{}
	}
	for _, name := range names {
		c.surveyed[i][name] = told[name]
		if err != nil {
			c.surveyed[i][name] = toldFact{Error: fmt.Sprintf("%s cannot be reached: %v", c.hosts[i].Name, err)}
		}
	}
}

// factsOf gives a host's facts to the state of another. It serves loads, which never overlap.
func (c *controller) factsOf(ctx context.Context, host string) facts.Source {
	return func(name string) (jsontext.Value, error) {
		i, isInRun := c.places[host]
		if !isInRun {
			return nil, fmt.Errorf("%s is not among the hosts of this run, and no other is reached", host)
		}
		if _, known := c.surveyed[i][name]; !known {
			c.surveyHost(ctx, i, []string{name})
		}
		return c.surveyed[i][name].result()
	}
}

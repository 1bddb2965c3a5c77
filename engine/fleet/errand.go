package fleet

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// Errand is something that a host does for a controller outside a run, such as listing its history.
type Errand[In, Out any] struct {
	Name string
	// Do is called on the host.
	Do func(ctx context.Context, input In) (Out, error)
}

// Answerer is an Errand of any types.
type Answerer interface {
	name() string
	answer(ctx context.Context, input jsontext.Value) *answer
}

// errand and answer are an Errand on the wire.
type errand struct {
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`
}

type answer struct {
	Output jsontext.Value `json:"output,omitzero"`
	Error  string         `json:"error,omitempty"`
}

func (e Errand[In, Out]) name() string { return e.Name }

func (e Errand[In, Out]) answer(ctx context.Context, raw jsontext.Value) *answer {
	var input In
	if err := lossless.Unmarshal(raw, &input); err != nil {
		return &answer{Error: err.Error()}
	}
	output, err := e.Do(ctx, input)
	a := &answer{Output: lossless.JSON(output)}
	if err != nil {
		a.Error = err.Error()
	}
	return a
}

func (a *agent) runErrand(ctx context.Context, asked *errand) *answer {
	all := append([]Answerer{awaitBoot}, a.Errands...)
	i := slices.IndexFunc(all, func(e Answerer) bool { return e.name() == asked.Name })
	if i < 0 {
		return &answer{Error: "there is no errand " + asked.Name}
	}
	return all[i].answer(ctx, asked.Input)
}

// askOne has the host of a session do the errand. It may give an output beside an error.
func (e Errand[In, Out]) askOne(s *session, input In) (output Out, err error) {
	if err := s.send(message{Errand: &errand{Name: e.Name, Input: lossless.JSON(input)}}); err != nil {
		return output, err
	}
	m, err := s.receive()
	switch {
	case err != nil:
		return output, err
	case m.Answer == nil:
		return output, errLost
	case m.Answer.Output != nil:
		err = lossless.Unmarshal(m.Answer.Output, &output)
	}
	if m.Answer.Error != "" {
		err = errors.New(m.Answer.Error)
	}
	return output, err
}

// Answer is what one host has made of an errand.
type Answer[Out any] struct {
	Host   string
	Output Out
	// Err says why it has done the errand only in part, or not at all.
	Err error
}

// Ask has each host of a push do the errand, and gives the answers in the order of the hosts.
// Its error is that of finding the hosts, after which none was reached.
func (e Errand[In, Out]) Ask(ctx context.Context, p Push, input In) ([]Answer[Out], error) {
	c := newController(p)
	if err := c.chooseHostsWithoutState(ctx); err != nil {
		return nil, err
	}
	ctx, end := c.begin(ctx)
	defer end()
	answers := make([]Answer[Out], len(c.hosts))
	parallel.Each(len(c.hosts), c.Pace.Forks, func(i int) {
		a := &answers[i]
		a.Host = c.hosts[i].Name
		err := c.visit(progress.For(ctx, a.Host), &c.hosts[i], func(_ context.Context, r *hostRun) (err error) {
			a.Output, err = e.askOne(r.session, input)
			return err
		})
		if err != nil {
			a.Err = fmt.Errorf("%s: %w", a.Host, err)
		}
		c.live.Status(a.Host, "")
	})
	return answers, nil
}

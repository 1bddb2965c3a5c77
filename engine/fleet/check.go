package fleet

import (
	"cmp"
	"context"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
)

// checkAll asks every host for its facts, and validates the state with them. It also gives, for each host, why it cannot be reached.
func (p *Push) checkAll(ctx context.Context) (problems []schema.Problem, unreachable []error) {
	found := make([][]schema.Problem, len(p.Hosts))
	unreachable = make([]error, len(p.Hosts))
	parallel.Each(len(p.Hosts), p.Forks, func(i int) {
		h := &p.Hosts[i]
		if ctx.Err() == nil {
			found[i], unreachable[i] = p.check(progress.For(ctx, h.Name), h)
			p.Live.Status(h.Name, "")
		}
	})
	hostsWith := map[schema.Problem][]string{}
	for i, own := range found {
		for _, problem := range own {
			if hostsWith[problem] == nil {
				problems = append(problems, problem)
			}
			hostsWith[problem] = append(hostsWith[problem], p.Hosts[i].Name)
		}
	}
	for i, problem := range problems {
		problems[i].Message += " (for " + report.Listed(hostsWith[problem], 8) + ")"
	}
	return problems, unreachable
}

func (p *Push) check(ctx context.Context, h *Host) ([]schema.Problem, error) {
	progress.Report(ctx, "reading its facts")
	s, err := p.connect(ctx, h)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { s.hangUp() })
	defer stop()
	v := &visit{Push: p, session: s}
	graph, problems, err := v.greet(ctx, h)
	complaint := s.hangUp()
	if err != nil {
		return nil, explain(cmp.Or(context.Cause(ctx), err), complaint)
	}
	if _, _, err := graph.Luggage(); err != nil {
		problems = append(problems, schema.Problem{Message: err.Error()})
	}
	return problems, nil
}

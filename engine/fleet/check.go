package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
)

// factsPolicy says how a state that uses facts is validated.
type factsPolicy bool

const (
	useOwnFacts       factsPolicy = false
	leaveFactsToHosts factsPolicy = true
)

// checkHere chooses the hosts, and validates the state for each before any is touched. It stops at the first that has problems.
func (c *controller) checkHere(ctx context.Context, policy factsPolicy) []source.Problem {
	if err := c.chooseHosts(ctx); err != nil {
		problems := source.ProblemsOf(err)
		secrets.New(ctx, &schema.Document{}, c.Job.Secrets()).ScrubProblems(problems)
		return problems
	}
	for i := range c.hosts {
		h := &c.hosts[i]
		usesBefore := c.standIn.uses
		others := c.standIn.noting(&c.standIn.others)
		c.state = c.load(ctx, h, c.standIn.noting(&c.standIn.own), func(string) facts.Source { return others })
		c.withholdSecrets(c.state.Doc)
		if c.state.Doc.IsSpread() {
			return nil
		}
		if c.standIn.uses > usesBefore && policy == leaveFactsToHosts {
			changesSeveral := c.Job.Apply && len(c.hosts) > 1
			c.askFirst = c.askFirst || changesSeveral || len(c.state.Problems) > 0
			continue
		}
		problems := travelProblems(c.state)
		if len(problems) > 0 {
			return forHosts(problems, func(source.Problem) string { return h.Name })
		}
	}
	return nil
}

func (c *controller) chooseHosts(ctx context.Context) (err error) {
	c.roster, err = c.readRoster(ctx)
	if err != nil {
		return err
	}
	hosts, err := c.roster.Hosts(ctx)
	if err != nil {
		return err
	}
	return c.take(hosts)
}

// chooseHostsWithoutState chooses them for work that runs no state. One that is named gives its
// connections and keeps its secrets from ssh, and if it has includes with `host`, those are the hosts.
func (c *controller) chooseHostsWithoutState(ctx context.Context) error {
	if c.namesHosts() {
		if err := c.chooseHosts(ctx); err != nil {
			return err
		}
	}
	if c.Job.Paths == nil || c.Targets.Hosts != nil {
		return nil
	}
	s := newSpread(c)
	s.loadWhole(ctx)
	if !c.state.Doc.IsSpread() && c.namesHosts() {
		c.state = nil
		return nil
	}
	if len(c.state.Problems) > 0 {
		return &c.state.Problems[0]
	}
	var hosts []Host
	for _, name := range s.names() {
		hosts = append(hosts, s.byName[name].Host)
	}
	// What was rolled out by turns is taken back by turns, the last first.
	if c.Job.Undo != nil && c.state.Doc.HasSerial {
		slices.Reverse(hosts)
		c.Pace.Forks = 1
	}
	return c.take(hosts)
}

// take makes some hosts those of the push.
func (c *controller) take(hosts []Host) (err error) {
	c.hosts = hosts
	for i, h := range c.hosts {
		c.places[h.Name] = i
	}
	c.surveyed = make([]map[string]toldFact, len(c.hosts))
	c.unreachable = make([]error, len(c.hosts))
	c.waves, err = c.Pace.waves(len(c.hosts))
	return err
}

// withholdSecrets sees to it that secrets travel only as answers, and not as variables that ssh may be set to pass on.
func (c *controller) withholdSecrets(doc *schema.Document) {
	for _, secret := range doc.Secrets() {
		c.sshEnv = slices.DeleteFunc(c.sshEnv, func(entry string) bool { return strings.HasPrefix(entry, secret.Env+"=") })
	}
}

// travelProblems lists a state's problems, and what would keep it from running on another machine.
func travelProblems(state *engine.State) []source.Problem {
	_, err := state.SourceFiles()
	return append(state.Problems, source.ProblemsOf(err)...)
}

// forHosts adds to each problem the hosts that have it.
func forHosts(problems []source.Problem, hosts func(source.Problem) string) []source.Problem {
	for i, problem := range problems {
		problems[i].Message += " (for " + hosts(problem) + ")"
	}
	return problems
}

// checkWithFacts asks every host for its facts, and validates the state with them.
func (c *controller) checkWithFacts(ctx context.Context) []source.Problem {
	found := make([][]source.Problem, len(c.hosts))
	parallel.Each(len(c.hosts), c.Pace.Forks, func(i int) {
		if ctx.Err() != nil {
			return
		}
		h := &c.hosts[i]
		found[i], c.unreachable[i] = c.checkHost(progress.For(ctx, h.Name), h)
		c.live.Status(h.Name, "")
	})
	return sharedProblems(c.hostNames(), found)
}

// sharedProblems tells each problem of some hosts once, with those that have it.
func sharedProblems(hosts []string, found [][]source.Problem) []source.Problem {
	var problems []source.Problem
	hostsWith := map[source.Problem][]string{}
	for i, own := range found {
		for _, problem := range own {
			if hostsWith[problem] == nil {
				problems = append(problems, problem)
			}
			hostsWith[problem] = append(hostsWith[problem], hosts[i])
		}
	}
	return forHosts(problems, func(problem source.Problem) string { return report.Listed(hostsWith[problem], 8) })
}

func (c *controller) checkHost(ctx context.Context, h *Host) (problems []source.Problem, err error) {
	err = c.visit(ctx, h, func(ctx context.Context, r *hostRun) error {
		if err := r.loadState(ctx); err != nil {
			return err
		}
		problems = travelProblems(r.state)
		return nil
	})
	return problems, err
}

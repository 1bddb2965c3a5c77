package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

const (
	defaultWithin       = 30 * time.Second
	defaultAttemptLimit = 10 * time.Second
	// The pause between two tries doubles from the first to the longest.
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
)

type checkSpec struct {
	TCP            string            `json:"tcp"`
	Run            Script            `json:"run"`
	Within         *modules.Duration `json:"within"`
	AttemptTimeout modules.Duration  `json:"attempt_timeout"`
	Contains       string            `json:"contains"`
	Cwd            string            `json:"cwd"`
	Env            map[string]string `json:"env"`
	User           string            `json:"user"`

	httpSpec
}

type checkItem = modules.Item[checkSpec, struct{}]

func checkKind() modules.Kind {
	return modules.Define(modules.Definition[checkSpec, struct{}]{
		Info:  modules.Info{Name: "check", Schema: schemas.Of("check"), Aliases: []string{"uri", "wait_for"}, Batches: true},
		Check: checkCheck,
		Plan:  planChecks,
	})
}

// asProbe gives the probe that runs a check's program, since the two are run and ordered alike.
func asProbe(it *checkItem) *probeItem {
	s := &it.Spec
	return &probeItem{Resource: it.Resource, Spec: probeSpec{Run: s.Run, Cwd: s.Cwd, Env: s.Env, User: s.User}}
}

func checkCheck(it *checkItem) modules.Checked {
	s := &it.Spec
	c := checkProbe(asProbe(it))
	c.Verifies = true
	refuseStrayFields(it, &c)
	if s.TCP != "" && !isHostAndPort(s.TCP) {
		c.Refuse("tcp", "%q is not a host and a port, as in localhost:5432 or \"[::1]:5432\"", s.TCP)
	}
	if s.HTTP != "" {
		s.checkRequest(&c)
	}
	if s.Method == http.MethodHead && s.Contains != "" {
		c.Refuse("contains", "the answer to HEAD has no body; use GET")
	}
	return c
}

// refuseStrayFields requires something to try, and refuses a field that would mean nothing for it.
func refuseStrayFields(it *checkItem, c *modules.Checked) {
	var fields map[string]jsontext.Value
	_ = json.Unmarshal(it.Resource.Spec, &fields) // It has been decoded before.
	has := func(field string) bool { return fields[field] != nil || it.Waits(field) }
	if !slices.ContainsFunc([]string{"http", "tcp", "run"}, has) {
		c.Refuse("", "a check needs one of `http`, `tcp` and `run`")
		return
	}
	refuseWithout := func(owner string, owned ...string) {
		for _, field := range owned {
			if has(field) && !has(owner) {
				c.Refuse(field, "`%s` goes with `%s`", field, owner)
			}
		}
	}
	refuseWithout("http", "status", "method", "headers", "body", "username", "ca", "cert", "insecure", "proxy")
	refuseWithout("run", "cwd", "env", "user")
	refuseWithout("cert", "key")
	refuseWithout("username", "password")
	if has("contains") && has("tcp") {
		c.Refuse("contains", "`contains` goes with `http` or `run`")
	}
}

func isHostAndPort(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && host != "" && number > 0
}

func (s *checkSpec) within() time.Duration {
	if s.Within == nil {
		return defaultWithin
	}
	return time.Duration(*s.Within)
}

func (s *checkSpec) attemptLimit() time.Duration {
	limit := defaultAttemptLimit
	if s.Run != nil {
		limit = max(limit, s.within())
	}
	return cmp.Or(time.Duration(s.AttemptTimeout), limit)
}

func planChecks(ctx context.Context, b modules.Batch[checkSpec, struct{}]) []modules.Plan {
	planner := fileplan.New(b.Env)
	plans := make([]modules.Plan, len(b.Items))
	parallel.Each(len(b.Items), b.Jobs, func(i int) {
		it := b.Items[i]
		switch {
		case it.NoExec || len(it.Unknown) > 0:
			plans[i] = modules.Plan{Action: modules.Deferred, Guarded: true, Reason: "it was not run"}
		case !b.Pending.Empty():
			plans[i] = modules.Plan{Action: modules.Deferred, Reason: "it runs after the changes above it"}
		default:
			// Nothing has been started in a dry run, so there is nothing to wait for.
			c := checker{checkItem: it, planner: planner, triesOnce: b.Sight != ""}
			failure := it.Do(ctx, it.Spec.within()+it.Spec.attemptLimit()+modules.ReadLimit, c.await)
			plans[i] = modules.Plan{Guarded: true, Probed: true, Error: failure}
		}
	})
	return plans
}

// checker runs one check.
type checker struct {
	*checkItem
	planner   *fileplan.Planner
	triesOnce bool
}

// errSlow is why a try has been cut short.
var errSlow = errors.New("it gave no answer in time")

// await tries until the check passes or its time is over.
func (c checker) await(ctx context.Context) error {
	try, err := c.prepare()
	if err != nil {
		return err
	}
	within := c.Spec.within()
	window := ctx
	if within > 0 {
		var cancel context.CancelFunc
		window, cancel = context.WithTimeoutCause(ctx, within, errSlow)
		defer cancel()
	}
	var last *modules.Failure
	for pause := firstPause; window.Err() == nil; pause = min(2*pause, longestPause) {
		attempt, cancel := context.WithTimeoutCause(window, c.Spec.attemptLimit(), errSlow)
		failure := modules.AsFailure(try(attempt))
		cancel()
		if failure == nil {
			return nil
		}
		if c.triesOnce || within == 0 || failure.Missing != "" {
			return failure
		}
		// A try that the end of the time has cut short says less than the one before.
		if last == nil || window.Err() == nil {
			last = failure
		}
		progress.Report(ctx, "waiting")
		select {
		case <-window.Done():
		case <-time.After(pause):
		}
	}
	last = cmp.Or(last, modules.AsFailure(errSlow))
	if ctx.Err() != nil {
		return fmt.Errorf("%w, before it passed: %w", context.Cause(ctx), last)
	}
	return fmt.Errorf("it did not pass within %s: %w", within, last)
}

// prepare gives the function that makes one try.
func (c checker) prepare() (func(context.Context) error, error) {
	switch {
	case c.Spec.TCP != "":
		return c.connect, nil
	case c.Spec.Run != nil:
		return c.run, nil
	}
	client, err := c.Spec.client()
	return func(ctx context.Context) error { return c.Spec.ask(ctx, client) }, err
}

func (c checker) connect(ctx context.Context) error {
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", c.Spec.TCP)
	if err != nil {
		return modules.Fail("tcp", "%v", err)
	}
	_ = conn.Close() // Nothing was written.
	return nil
}

func (c checker) run(ctx context.Context) error {
	result, err := runProbe(ctx, host{item: asGuard(asProbe(c.checkItem)), planner: c.planner}, "the check")
	switch {
	case err != nil:
		return err
	case result.ExitCode != 0:
		return &modules.Failure{Field: "run", Message: fmt.Sprintf("the program exited with %d", result.ExitCode), Output: result.Output()}
	case !bytes.Contains(result.Stdout, []byte(c.Spec.Contains)):
		return &modules.Failure{Field: "contains", Message: "what the program printed lacks the text of `contains`", Output: result.Output()}
	}
	return nil
}

package server

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// Console is a session for the user's own SQL, with the settings that the server's own client would have.
type Console interface {
	Session
	// GivesRow runs a query in a transaction that may only read.
	GivesRow(ctx context.Context, query string, parameters []string) (bool, error)
	// HasTables fails if a load has left the database half filled.
	HasTables(ctx context.Context) (bool, error)
	// Run runs one statement with parameters, or any number without.
	Run(ctx context.Context, sql string, parameters []string) error
	// Load runs a file of statements, which it may open more than once.
	Load(ctx context.Context, open func() (io.ReadCloser, error)) error
}

// Script is the kind that runs SQL of the user's own on a product's servers.
type Script struct {
	Info    modules.Info
	Product *Product
	// Open starts a console in a database, or in the connection's own if that is empty. role may be empty too.
	Open func(ctx context.Context, s *Server, database, role string) (Console, error)
	// LogsText gives a row if the server may log the text of the session's statements, be it only those that fail.
	// LogsParameters gives one if it logs their parameters too.
	LogsText, LogsParameters string
}

type scriptSpec struct {
	Connection      string   `json:"connection,omitempty"`
	Database        string   `json:"database,omitempty"`
	Role            string   `json:"role,omitempty"`
	SQL             string   `json:"sql,omitempty"`
	Parameters      []string `json:"parameters,omitempty"`
	Source          string   `json:"source,omitempty"`
	Unless          string   `json:"unless,omitempty"`
	OnlyIf          string   `json:"only_if,omitempty"`
	GuardParameters []string `json:"guard_parameters,omitempty"`
}

type (
	scriptItem  = modules.Item[scriptSpec, struct{}]
	scriptBatch = modules.Batch[scriptSpec, struct{}]
)

// Define makes the kind.
func (k Script) Define() modules.Kind {
	k.Info.Actions = []string{"restart", "reload"}
	return modules.Define(modules.Definition[scriptSpec, struct{}]{Info: k.Info, Check: k.check, Plan: k.plan, Apply: k.apply})
}

func hasGuard(it *scriptItem) bool {
	return it.Spec.Unless != "" || it.Spec.OnlyIf != "" || it.Waits("unless") || it.Waits("only_if")
}

func hasSource(it *scriptItem) bool { return it.Spec.Source != "" || it.Waits("source") }

// check makes it a barrier, as a command is. What it may change is any object of a database server.
func (k Script) check(it *scriptItem) modules.Checked {
	spec := &it.Spec
	c := modules.Checked{Barrier: modules.Host, Affects: &modules.Extent{Complete: true}}
	const longestKey = 6
	for slashes := range longestKey {
		c.Affects.Patterns = append(c.Affects.Patterns, k.Product.Type+".*"+strings.Repeat("/*", slashes))
	}
	s, err := k.Product.Find(it.Connections, spec.Connection)
	if err != nil {
		c.Refuse("connection", "%v", err)
		return c
	}
	c.Prefers = s.prerequisites()
	c.Reads = []string{s.KeyOf("contents")}
	if spec.Database != "" {
		c.Needs = append(c.Needs, s.KeyOf("database", spec.Database))
	}
	if spec.Role != "" {
		c.Needs = append(c.Needs, s.KeyOf("role", spec.Role))
	}
	if strings.HasPrefix(spec.Source, "/") {
		c.Prefers = append(c.Prefers, fileplan.Key(spec.Source))
	}
	switch {
	case !hasSource(it) && spec.SQL == "" && !it.Waits("sql"):
		c.Refuse("", `"sql" or "source" is required`)
	case spec.Source != "" && spec.Source[0] != '/':
		c.Refuse("source", "the source must be a path; fetch a URL with a `file`, and name that")
	case hasSource(it) && spec.Database == "":
		c.Refuse("database", "name the `database` that the file is loaded into")
	case hasSource(it) && spec.Parameters != nil:
		c.Refuse("parameters", "only `sql` takes parameters")
	case !hasGuard(it) && spec.GuardParameters != nil:
		c.Refuse("guard_parameters", "there is no `unless` or `only_if` to take them")
	case !hasGuard(it) && !hasSource(it):
		c.NeedsTrigger = "a statement must say when it runs: give it `unless`, `only_if` or a `watch`"
	}
	return c
}

func (k Script) plan(ctx context.Context, b scriptBatch) []modules.Plan {
	files := fileplan.New(b.Env)
	consoles := &consoles{kind: k}
	defer consoles.close()
	b.Jobs = 1
	return b.PlanEach(ctx, func(ctx context.Context, it *scriptItem) (modules.Plan, error) {
		if it.Watches && len(it.Triggers) == 0 {
			return modules.Plan{}, nil
		}
		plan := modules.Plan{Guarded: hasGuard(it) || !it.Watches}
		s, err := k.Product.Find(it.Connections, it.Spec.Connection)
		if err != nil {
			return plan, err
		}
		obstacle := guardObstacle(s, b.Pending, it)
		if len(it.Unknown) > 0 || obstacle != "" {
			return modules.Plan{Action: modules.Deferred, Guarded: plan.Guarded, Reason: obstacle}, nil
		}
		plan.Probed = hasGuard(it)
		plan.Reason, err = consoles.whyDue(ctx, s, it)
		if err != nil || plan.Reason == "" {
			return plan, err
		}
		plan.Action = modules.Run
		if !hasSource(it) {
			plan.Changes = []modules.Change{modules.Added("sql", it.Spec.SQL)}
			return plan, nil
		}
		plan.Changes = []modules.Change{modules.Added("load", it.Spec.Source)}
		_, err = files.Existing("source", it.Spec.Source, hostfs.File)
		return plan, err
	})
}

// guardObstacle says why the server cannot be asked yet, if it cannot.
func guardObstacle(s *Server, pending *modules.Pending, it *scriptItem) string {
	if it.NoExec && hasGuard(it) {
		// A query can start a program.
		return "its guard was not run"
	}
	keys := []string{s.KeyOf("database", it.Spec.Database), s.KeyOf("role", it.Spec.Role)}
	for _, path := range s.files() {
		keys = append(keys, modules.PathKey(path))
	}
	for _, key := range keys {
		if _, isPending := pending.Get(key); isPending {
			return "it needs " + modules.NameOf(key) + ", which is still to change"
		}
	}
	return ""
}

// consoles keeps a console for as long as the next resource can use it.
type consoles struct {
	kind    Script
	console Console
	purpose purpose
	role    string
}

func (c *consoles) get(ctx context.Context, s *Server, it *scriptItem) (Console, error) {
	wanted := purpose{server: *s, database: it.Spec.Database, quiet: it.Secret}
	if c.console != nil && c.purpose == wanted && c.role == it.Spec.Role {
		return c.console, nil
	}
	c.close()
	console, err := c.kind.Open(ctx, s, it.Spec.Database, it.Spec.Role)
	if err != nil {
		return nil, err
	}
	*c = consoles{kind: c.kind, console: console, purpose: wanted, role: it.Spec.Role}
	if it.Secret {
		c.kind.Product.quieten(ctx, console)
	}
	return console, nil
}

// requireUnlogged fails if the server would log a resource's secret, as it may unless the session is an administrator's.
// A resource that has parameters is taken to pass its secret in those.
func (k Script) requireUnlogged(ctx context.Context, console Console, it *scriptItem) error {
	if !it.Secret {
		return nil
	}
	query := k.LogsText
	remedy := "pass it in `parameters`, or connect as an administrator"
	if it.Spec.Parameters != nil || it.Spec.GuardParameters != nil {
		query = k.LogsParameters
		remedy = "connect as an administrator, or have one turn that log off"
	}
	isLogged, err := console.GivesRow(ctx, query, nil)
	if isLogged {
		return modules.Fail("", "it holds a secret, which this connection may not keep out of the server's log; %s", remedy)
	}
	return err
}

func (c *consoles) close() {
	if c.console != nil {
		c.console.Close()
		c.console = nil
	}
}

// whyDue gives the reason for which a resource must run. It is empty if there is none.
func (c *consoles) whyDue(ctx context.Context, s *Server, it *scriptItem) (reason string, err error) {
	spec := &it.Spec
	console, err := c.get(ctx, s, it)
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	if err := c.kind.requireUnlogged(ctx, console, it); err != nil {
		return "", err
	}
	hasTables := false
	if hasSource(it) {
		hasTables, err = console.HasTables(ctx)
		if err != nil {
			return "", err
		}
	}
	switch {
	case spec.Unless != "":
		return askGuard(ctx, console, "unless", spec.Unless, spec.GuardParameters)
	case spec.OnlyIf != "":
		return askGuard(ctx, console, "only_if", spec.OnlyIf, spec.GuardParameters)
	case it.Watches:
		return "what it watches has changed", nil
	case !hasTables:
		return "the database has no tables", nil
	}
	return "", nil
}

func askGuard(ctx context.Context, console Console, field, query string, parameters []string) (reason string, err error) {
	hasRow, err := console.GivesRow(ctx, query, parameters)
	switch {
	case err != nil:
		return "", modules.Fail(field, "the guard `%s` gives no answer: %v", field, err)
	case hasRow && field == "only_if":
		return "`only_if` gives a row", nil
	case !hasRow && field == "unless":
		return "`unless` gives no row", nil
	}
	return "", nil
}

func (k Script) apply(ctx context.Context, b scriptBatch) []modules.Result {
	b.Jobs = 1
	return b.ApplyEach(ctx, func(ctx context.Context, it *scriptItem) (modules.Outputs, error) {
		writing.Lock()
		defer writing.Unlock()
		return nil, k.run(ctx, it)
	})
}

func (k Script) run(ctx context.Context, it *scriptItem) error {
	s, err := k.Product.Find(it.Connections, it.Spec.Connection)
	if err != nil {
		return modules.Untouched(err)
	}
	consoles := &consoles{kind: k}
	defer consoles.close()
	console, err := consoles.get(ctx, s, it)
	if err != nil {
		return modules.Untouched(err)
	}
	if !hasSource(it) {
		return console.Run(ctx, it.Spec.SQL, it.Spec.Parameters)
	}
	err = console.Load(ctx, func() (io.ReadCloser, error) { return unpack.OpenStream(it.Spec.Source) })
	if err != nil || it.Watches {
		return err
	}
	// The file may have changed the session's settings.
	consoles.close()
	reason, err := consoles.whyDue(ctx, s, it)
	if reason != "" {
		return errors.New("the file is loaded, and still " + reason + ", so each run would load it again; give it an `unless` that finds what it adds")
	}
	return err
}

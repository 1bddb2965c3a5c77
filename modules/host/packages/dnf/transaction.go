package dnf

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// transaction is a request in dnf's terms.
type transaction struct {
	installs, removals []string
	// options go with any of dnf's commands.
	options []string
	// changed are the installed builds that it is aimed at.
	changed []build
}

// newTransaction has dnf remove what is in the way, as the plan shows, but nothing that has merely become unused.
func newTransaction(db *database, request packages.Request) transaction {
	t := transaction{options: []string{"--setopt=clean_requirements_on_remove=0", "--setopt=strict=1"}}
	if request.NoRecommends {
		t.options = append(t.options, "--setopt=install_weak_deps=0")
	}
	for _, target := range request.Targets {
		installed := db.builds[target.Name]
		t.changed = append(t.changed, installed...)
		switch {
		case target.Remove && installed == nil:
			t.options = append(t.options, "--exclude="+strings.Replace(target.Name, ":", ".", 1))
		case target.Remove:
			for _, b := range installed {
				t.removals = append(t.removals, b.String())
			}
		case target.Version == "":
			t.installs = append(t.installs, target.Name)
		default:
			t.installs = append(t.installs, newBuild(packages.WithoutArch(target.Name), target.Version, target.Arch).String())
		}
	}
	return t
}

func (t transaction) isEmpty() bool { return t.installs == nil && t.removals == nil }

// callFor gives the call that carries a transaction out, with further options.
// dnf 4 can both install and remove only in its shell, whose exit code says nothing.
func (m *Manager) callFor(t transaction, options ...string) call {
	c := call{args: slices.Concat(t.options, options), unlocked: t.changed}
	switch {
	case t.removals == nil:
		c.args = slices.Concat(c.args, []string{"install", "--allowerasing"}, t.installs)
	case t.installs == nil:
		c.args = slices.Concat(c.args, []string{"remove"}, t.removals)
	case m.isDnf5():
		c.args = slices.Concat(c.args, []string{"do", "--allowerasing", "--action=install"}, t.installs, []string{"--action=remove"}, t.removals)
	default:
		c.args = append(c.args, "shell", "--allowerasing")
		c.script = fmt.Sprintf("install %s\nremove %s\nrun\n", strings.Join(t.installs, " "), strings.Join(t.removals, " "))
	}
	return c
}

// Simulate has dnf resolve a request.
func (m *Manager) Simulate(ctx context.Context, env modules.Env, request packages.Request) ([]packages.Operation, error) {
	db, err := m.readDatabase(ctx)
	if err != nil {
		return nil, err
	}
	operations, err := m.resolve(ctx, env, db, request)
	if err != nil {
		return nil, err
	}
	return operations, m.addRelations(ctx, env, db, operations)
}

// resolve reads the table that dnf shows before it asks whether to go on.
func (m *Manager) resolve(ctx context.Context, env modules.Env, db *database, request packages.Request) ([]packages.Operation, error) {
	t := newTransaction(db, request)
	if t.isEmpty() {
		return nil, nil
	}
	if !m.system.Privileged && !m.isDnf5() {
		return nil, modules.NeedsRoot("", "dnf tells only root what a change would do")
	}
	c := m.callFor(t, "--cacheonly", "--assumeno")
	result, err := m.run(ctx, env, c)
	if err != nil {
		return nil, err
	}
	rows, found := parseTable(string(result.Stdout))
	shellFailed := c.script != "" && complaint(result) != ""
	if shellFailed || (!found && !hasNothingToDo(result)) {
		return nil, failureOf(result)
	}
	after := db.after(rows)
	missed := after.missed(request.Targets)
	if missed != "" {
		return nil, &modules.Failure{Message: "dnf would leave " + missed + " other than it is declared", Output: result.Output()}
	}
	return db.operationsTo(after), nil
}

// after gives the database as some rows would leave it. The builds that come are the last of their names.
func (db *database) after(rows []row) *database {
	after := &database{builds: map[string][]build{}, native: db.native}
	for name, builds := range db.builds {
		after.builds[name] = slices.Clone(builds)
	}
	for _, r := range rows {
		name := db.nameOf(r.build)
		goes := func(b build) bool { return r.verb == replaces || (r.verb == removes && b == r.build) }
		after.builds[name] = slices.DeleteFunc(after.builds[name], goes)
	}
	for _, r := range rows {
		name := db.nameOf(r.build)
		if r.verb != removes {
			after.builds[name] = append(after.builds[name], r.build)
		}
	}
	return after
}

// missed names the first of some targets that the database does not meet. It cannot tell of a capability.
func (db *database) missed(targets []packages.Target) string {
	for _, target := range targets {
		_, hasVersion := db.find(target.Name, target.Version)
		stays := target.Remove && len(db.builds[target.Name]) > 0
		lacks := !target.Remove && target.Version != "" && !hasVersion
		if stays || lacks {
			return target.Name
		}
	}
	return ""
}

// operationsTo lists the differences to a later database.
func (db *database) operationsTo(after *database) []packages.Operation {
	var operations []packages.Operation
	for _, name := range lists.SortedKeys(after.builds) {
		old, now := db.builds[name], after.builds[name]
		if slices.Equal(old, now) {
			continue
		}
		op := packages.Operation{Name: name}
		if len(old) > 0 {
			op.From = old[len(old)-1].version
		}
		if len(now) > 0 {
			last := now[len(now)-1]
			op.To = last.version
			op.Arch = last.arch
			op.Others = versionsOf(now[:len(now)-1])
		}
		operations = append(operations, op)
	}
	return operations
}

// The lists of a record that addRelations asks for.
const (
	providesList = iota
	requiresList
	recommendsList
	conflictsList
	obsoletesList
)

// installedRelations is the format in which rpm gives those lists.
const installedRelations = recordMark + ` %{NAME} %{EVR} %{ARCH} @System\n` +
	listMark + `\n[%{PROVIDENAME}\n]` +
	listMark + `\n[%{REQUIRENAME}\n]` +
	listMark + `\n[%{RECOMMENDNAME}\n]` +
	listMark + `\n[%{CONFLICTNAME}\n]` +
	listMark + `\n[%{OBSOLETENAME}\n]`

// addRelations fills in what the package of each operation provides, needs and excludes.
func (m *Manager) addRelations(ctx context.Context, env modules.Env, db *database, operations []packages.Operation) error {
	var installed, available []string
	byBuild := map[build]*packages.Operation{}
	for i, op := range operations {
		b, isInstalled := db.find(op.Name, op.To)
		if op.To == "" {
			b, isInstalled = db.find(op.Name, op.From)
		}
		if isInstalled {
			installed = append(installed, b.String())
		} else {
			b = incoming(op)
			available = append(available, b.String())
		}
		byBuild[b] = &operations[i]
	}
	records, err := m.relationsOf(ctx, env, installed, available)
	for _, r := range records {
		op := byBuild[r.build]
		if op == nil {
			continue
		}
		op.Provides = capabilities(r.name, firstWords(r.list(providesList)))
		op.Excludes = firstWords(slices.Concat(r.list(conflictsList), r.list(obsoletesList)))
		op.Needs = nil
		for _, dependency := range slices.Concat(r.list(requiresList), r.list(recommendsList)) {
			op.Needs = append(op.Needs, namesIn(dependency))
		}
	}
	return err
}

func (m *Manager) relationsOf(ctx context.Context, env modules.Env, installed, available []string) ([]record, error) {
	var records []record
	if installed != nil {
		out, err := m.queryRPM(ctx, installedRelations, installed...)
		if err != nil {
			return nil, err
		}
		records = parseRecords(out)
	}
	if available == nil {
		return records, nil
	}
	offered, err := m.repoquery(ctx, env, []string{"provides", "requires", "recommends", "conflicts", "obsoletes"}, available...)
	return append(records, offered...), err
}

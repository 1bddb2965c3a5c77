package schedule

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/cron"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	timers := sync.OnceValues(func() (map[string]timerState, error) { return k.readTimers(ctx, b) })
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred, Reason: "its command line is not known yet"}, nil
		}
		d := &draft{view: view, env: b.Env, item: it, paths: installationOf(it.Spec.Name)}
		plan, err := view.Planner.Draft(&it.Step.Files, func(files *fileplan.Draft) error {
			d.files = files
			return d.planFiles(ctx)
		})
		if err != nil {
			return plan, err
		}
		d.describe(&plan)
		if !d.hasSystemd() || d.byCronAlone() {
			return plan, nil
		}
		states, err := timers()
		if err == nil {
			d.planTimer(&plan, states[d.paths.timer])
		}
		return plan, err
	})
}

// timerState is what systemd says of a timer.
type timerState struct{ running, outdated bool }

func (k kind) readTimers(ctx context.Context, b batch) (map[string]timerState, error) {
	argv := []string{"systemctl", "show", "--property=Id,ActiveState,NeedDaemonReload"}
	for _, it := range b.Items {
		argv = append(argv, installationOf(it.Spec.Name).timer)
	}
	out, err := k.system.RunExplained(ctx, "systemctl show", proc.Command{Argv: argv})
	states := map[string]timerState{}
	for i, block := range strings.Split(strings.TrimSpace(out), "\n\n") {
		lines := strings.Split(block, "\n")
		states[installationOf(b.Items[i].Spec.Name).timer] = timerState{
			running:  slices.Contains(lines, "ActiveState=active"),
			outdated: slices.Contains(lines, "NeedDaemonReload=yes"),
		}
	}
	return states, err
}

// draft is the plan of one schedule.
type draft struct {
	view  *tool.View
	env   modules.Env
	item  *item
	files *fileplan.Draft
	paths installation
	// have is nil if there is no record that can be read, and want for a removal.
	have, want *Schedule
}

func (d *draft) hasSystemd() bool {
	_, err := d.view.System.Stat("/run/systemd/system")
	return err == nil
}

// changesUnits reports whether the plan writes or removes a file of systemd's.
func (d *draft) changesUnits() bool {
	return slices.ContainsFunc(d.item.Step.Files.Ops, func(op hostfs.Op) bool {
		return strings.HasSuffix(op.Path, ".timer") || strings.HasSuffix(op.Path, ".service")
	})
}

// byCronAlone reports whether there is no need to ask systemd: the schedule is cron's, and was no timer before.
func (d *draft) byCronAlone() bool {
	return d.want != nil && d.want.Backend == byCron && !d.changesUnits()
}

func (d *draft) planFiles(ctx context.Context) error {
	record, err := d.readRecord(ctx)
	if err != nil {
		return err
	}
	if d.item.Spec.State.Absent() {
		return d.planRemoval(ctx, record)
	}
	d.want, err = d.wanted(ctx)
	if err != nil {
		return err
	}
	// The folder is trueup's own, and the apply makes it.
	record.Parent = &hostfs.Node{Type: hostfs.Dir, Mode: 0o700, UID: os.Geteuid()}
	file := fileplan.File{Content: content.Of(modules.JSON(d.want)), Access: fileplan.Access{Mode: "0600"}}
	if err := d.files.File(ctx, record, file); err != nil {
		return err
	}
	if d.want.Backend == byCron {
		return d.planCronEntry(ctx)
	}
	return d.planUnits(ctx)
}

// readRecord finds the record, and fills in have. One that is damaged is written again.
func (d *draft) readRecord(ctx context.Context) (*hostfs.Place, error) {
	record, err := d.files.Target(filepath.Join(recordsDir(d.env.StateDir), d.item.Spec.Name+".json"), true, false)
	if err != nil || record.Node == nil {
		return record, err
	}
	text, err := tool.Read(ctx, d.files, record)
	if err != nil {
		return nil, err
	}
	d.have, err = decodeRecord(record.Path, []byte(text))
	if errors.Is(err, errNewer) {
		return nil, err
	}
	return record, nil
}

func (d *draft) planRemoval(ctx context.Context, record *hostfs.Place) error {
	if err := d.remove(ctx, append(d.paths.unitPaths(), d.paths.cronEntry)...); err != nil || record.Node == nil {
		return err
	}
	outcome, err := d.files.Locate("name", strings.TrimSuffix(record.Path, ".json")+".last", false, true)
	if err != nil {
		return err
	}
	return errors.Join(d.files.Remove(ctx, outcome), d.files.Remove(ctx, record))
}

func (d *draft) remove(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		place, err := d.view.FindNoFollow("name", path)
		if err != nil {
			return err
		}
		if err := d.files.Remove(ctx, place); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) write(ctx context.Context, path, text string) error {
	place, err := d.files.Locate("name", d.view.System.Path(path), false, false)
	if err != nil {
		return err
	}
	if err := d.files.Parents(place, false); err != nil {
		return err
	}
	// cron ignores a file that anyone but root could write.
	access := fileplan.Access{Mode: "go-w", Owner: d.view.System.Superuser}
	return d.files.File(ctx, place, fileplan.File{Content: content.Of([]byte(text)), Access: access})
}

func (d *draft) planCronEntry(ctx context.Context) error {
	if time.Duration(d.want.Every) < time.Minute {
		return modules.Fail("every", tooOftenForCron)
	}
	entry, err := cron.Entry(d.view, d.want.When(), d.want.Argv, d.want.Env)
	if err != nil {
		return err
	}
	if err := d.remove(ctx, d.paths.unitPaths()...); err != nil {
		return err
	}
	return d.write(ctx, d.paths.cronEntry, entry)
}

func (d *draft) planUnits(ctx context.Context) error {
	if !d.hasSystemd() {
		d.files.Notify("systemd does not run here, so the timer starts only once it does")
	}
	err := errors.Join(
		d.remove(ctx, d.paths.cronEntry),
		d.write(ctx, d.paths.serviceFile, d.want.serviceUnit()),
		d.write(ctx, d.paths.timerFile, d.want.timerUnit()),
	)
	if err != nil {
		return err
	}
	link, err := d.files.Locate("name", d.view.System.Path(d.paths.link), false, false)
	if err != nil {
		return err
	}
	if err := d.files.Parents(link, true); err != nil {
		return err
	}
	return d.files.Link(ctx, link, d.paths.timerFile, false, fileplan.Access{})
}

// describe shows the record by its meaning, and not as a file.
func (d *draft) describe(plan *modules.Plan) {
	fields := modules.DiffFields("", d.have.fields(), d.want.fields())
	if len(fields) > 0 {
		others := slices.DeleteFunc(plan.Changes, func(change modules.Change) bool { return change.Object == "" })
		plan.Changes = append(fields, others...)
	}
	if d.want == nil && plan.Action.Works() {
		plan.Action = modules.Delete
	}
}

func (s *Schedule) fields() map[string]string {
	fields := map[string]string{}
	if s == nil {
		return fields
	}
	fields["every"] = time.Duration(s.Every).String()
	fields["backend"] = s.Backend
	fields["runs"] = proc.ShellLine(s.Argv...)
	for _, name := range lists.SortedKeys(s.Env) {
		fields["env."+name] = s.Env[name]
	}
	return fields
}

func (d *draft) planTimer(plan *modules.Plan, timer timerState) {
	step := &d.item.Step
	wanted := d.want != nil && d.want.Backend == bySystemd
	step.Stop = timer.running && !wanted
	step.Reload = d.changesUnits() || (wanted && timer.outdated)
	step.Start = wanted && (step.Reload || !timer.running)
	switch {
	case step.Stop:
		plan.Changes = append(plan.Changes, modules.Changed("timer", "running", "stopped"))
	case step.Start && !timer.running:
		plan.Changes = append(plan.Changes, modules.Changed("timer", "stopped", "running"))
	case step.Start && !d.changesUnits():
		plan.Changes = append(plan.Changes, modules.Changed("timer", "outdated", "running"))
	default:
		return
	}
	plan.Action = cmp.Or(plan.Action, modules.Update)
}

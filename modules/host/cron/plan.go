package cron

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// daemons are the programs that run the jobs in /etc/cron.d.
var daemons = []string{
	"/usr/sbin/cron",
	"/usr/sbin/crond",
	"/lib/systemd/system-generators/systemd-crontab-generator",
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		return view.Planner.Draft(&it.Step, func(files *fileplan.Draft) error {
			if it.Spec.State.Absent() {
				return planRemoval(ctx, view, files, it)
			}
			return planJob(ctx, view, files, it)
		})
	})
}

func planRemoval(ctx context.Context, view *tool.View, files *fileplan.Draft, it *item) error {
	place, err := files.Target(view.System.Path(it.Spec.path()), false, true)
	if err != nil {
		return err
	}
	if tool.Is(place.Node, hostfs.Dir) {
		return modules.Fail("name", "%s is a directory, not a job", place.Path)
	}
	return files.Remove(ctx, place)
}

func planJob(ctx context.Context, view *tool.View, files *fileplan.Draft, it *item) error {
	want := jobOf(it)
	place, err := files.Target(view.System.Path(it.Spec.path()), true, false)
	if err != nil {
		return err
	}
	if err := requireDaemon(view); err != nil {
		return err
	}
	if _, err := view.Accounts.PlannedID(ctx, "user", "user", want.user); err != nil {
		return err
	}
	if err := files.Parents(place, false); err != nil {
		return err
	}
	file := fileplan.File{
		Content: content.Of([]byte(want.render())),
		Secret:  it.Secret,
		Access:  fileplan.Access{Owner: view.System.Superuser},
	}
	if len(it.Unknown) > 0 {
		file.Content = &content.Content{Unknown: true}
	}
	if !tool.Is(place.Node, hostfs.File) {
		return files.File(ctx, place, file)
	}

	file.Mode = safeMode(place.Node.Mode, it.Secret)
	text, err := tool.Read(ctx, files, place)
	if err != nil {
		return err
	}
	have, isJob := parse(text)
	if !it.Secret {
		have = have.revealed(it.Spec.Name) // A job may be more discreet than it need be.
	}
	if isJob && have.equal(want) {
		file.Content = nil // A file that says the same in other words stays as it is.
	}
	return files.File(ctx, place, file)
}

// safeMode gives the mode for a job's file that exists. cron ignores a file that anyone but root could write.
func safeMode(mode uint32, secret bool) string {
	if secret {
		return "0600"
	}
	return fileplan.ModeText(mode &^ 0o022)
}

// requireDaemon fails if nothing would run a job. The folder is no sign of a daemon, since other packages make it too.
func requireDaemon(view *tool.View) error {
	for _, path := range daemons {
		place, err := view.Find("name", path)
		if err != nil {
			return err
		}
		if place.Node != nil {
			return nil
		}
	}
	return modules.Lacks("name", "package:cron", "the cron daemon")
}

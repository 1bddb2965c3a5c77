package cron

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Entry gives the text of a file of /etc/cron.d that runs a program as root, for another kind to write.
// It fails if cron would not run it.
func Entry(view *tool.View, schedule string, argv []string, env map[string]string) (string, error) {
	j := job{schedule: schedule, user: "root", command: proc.ShellLine(argv...), env: env}
	var c modules.Checked
	checkCommand(&c, j.command)
	checkEnv(&c, env)
	if c.Problems != nil {
		return "", modules.Fail("", "%s", c.Problems[0].Message)
	}
	return j.render(), requireDaemon(view)
}

package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The backends.
const (
	bySystemd = "systemd"
	byCron    = "cron"
)

// installation is the paths of a schedule's files, for either backend.
type installation struct {
	// timer is the name of that unit.
	timer                                   string
	serviceFile, timerFile, link, cronEntry string
}

func installationOf(name string) installation {
	const unitDir = "/etc/systemd/system/"
	base := "trueup-" + name
	return installation{
		timer:       base + ".timer",
		serviceFile: unitDir + base + ".service",
		timerFile:   unitDir + base + ".timer",
		link:        unitDir + "timers.target.wants/" + base + ".timer",
		cronEntry:   "/etc/cron.d/" + base,
	}
}

func (i installation) unitPaths() []string { return []string{i.link, i.timerFile, i.serviceFile} }

func (s *Schedule) serviceUnit() string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")
	var words []string
	for _, arg := range s.Argv {
		arg = quote.Replace(arg)
		// systemd expands variables in a command, though not in Environment=.
		arg = strings.ReplaceAll(arg, "$", "$$")
		if arg == "" || strings.ContainsAny(arg, ` '";\`) {
			arg = `"` + arg + `"`
		}
		words = append(words, arg)
	}
	environment := ""
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		environment += fmt.Sprintf("Environment=\"%s=%s\"\n", name, quote.Replace(s.Env[name]))
	}
	return fmt.Sprintf(`[Unit]
Description=trueup: the schedule %s
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
# Only a unit that names its user gets HOME.
User=root
%sExecStart=%s
# 4 says that another run holds the lock.
SuccessExitStatus=4
# trueup ends its own commands, and a daemon that one of them started must stay.
KillMode=process
`, s.Name, environment, strings.Join(words, " "))
}

func (s *Schedule) timerUnit() string {
	return fmt.Sprintf(`[Unit]
Description=trueup: the schedule %s, every %s

[Timer]
OnCalendar=%s
AccuracySec=1s

[Install]
WantedBy=timers.target
`, s.Name, time.Duration(s.Every), s.When())
}

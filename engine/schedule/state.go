package schedule

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema/source"
)

// fields is a spec, or a resource.
type fields map[string]jsontext.Value

// state is a state file in the making.
type state struct{ entries []string }

// add appends a resource. Its keys, such as `watch`, stand beside its kind, and may be nil.
func (st *state) add(id, kind string, spec, keys fields) {
	resource := fields{kind: modules.JSON(spec)}
	maps.Copy(resource, keys)
	st.entries = append(st.entries, fmt.Sprintf("  %s: %s", modules.JSON(id), modules.JSON(resource)))
}

func (st *state) file() []byte {
	return []byte(source.Escape("{\"resources\": {\n" + strings.Join(st.entries, ",\n") + "\n}}\n"))
}

var (
	text   = modules.JSON[string]
	absent = jsontext.Value(`"absent"`)
)

func (s *Schedule) unit(suffix string) string { return "trueup-" + s.Name + suffix }

func (s *Schedule) unitPath(suffix string) jsontext.Value {
	return text("/etc/systemd/system/" + s.unit(suffix))
}

// Installation is the state file that installs the schedule, in place of an earlier one of its name.
func (s *Schedule) Installation(stateDir string, earlier *Schedule) []byte {
	var st state
	if earlier != nil && earlier.Backend != s.Backend {
		earlier.removeBackend(&st)
	}
	s.Format = version
	st.add("records", "directory", fields{"path": text(path(stateDir, "")), "mode": text("0700")}, nil)
	st.add("record", "file", fields{
		"path":    text(path(stateDir, s.Name+".json")),
		"mode":    text("0600"),
		"content": text(string(modules.JSON(s))),
	}, nil)
	if s.Backend == "cron" {
		st.add("entry", "cron", fields{
			"name":     text(s.unit("")),
			"schedule": text(s.When()),
			"command":  modules.JSON(s.Argv),
			"env":      modules.JSON(s.Env),
		}, nil)
		return st.file()
	}
	st.add("service", "file", fields{"path": s.unitPath(".service"), "content": text(s.serviceUnit())}, nil)
	st.add("timer", "file", fields{"path": s.unitPath(".timer"), "content": text(s.timerUnit())}, nil)
	st.add("started", "service", fields{
		"name":    text(s.unit(".timer")),
		"status":  text("running"),
		"enabled": modules.JSON(true),
	},
		fields{"watch": modules.JSON([]string{"service", "timer"})})
	return st.file()
}

// Removal is the state file that removes the schedule.
func (s *Schedule) Removal(stateDir string) []byte {
	var st state
	last := s.removeBackend(&st)
	for _, suffix := range []string{".last", ".json"} {
		st.add("record"+suffix, "file", fields{"path": text(path(stateDir, s.Name+suffix)), "state": absent}, fields{"requires": text(last)})
	}
	return st.file()
}

// removeBackend adds the removal of the timer or the cron entry, and gives the id of its last step.
func (s *Schedule) removeBackend(st *state) string {
	if s.Backend == "cron" {
		st.add("old-entry", "cron", fields{"name": text(s.unit("")), "state": absent}, nil)
		return "old-entry"
	}
	if _, err := os.Stat("/etc/systemd/system/" + s.unit(".timer")); err == nil {
		st.add("stopped", "service", fields{
			"name":    text(s.unit(".timer")),
			"status":  text("stopped"),
			"enabled": modules.JSON(false),
		},
			fields{"before": modules.JSON([]string{"old-timer", "old-service"})})
	}
	st.add("old-timer", "file", fields{"path": s.unitPath(".timer"), "state": absent}, nil)
	st.add("old-service", "file", fields{"path": s.unitPath(".service"), "state": absent}, nil)
	st.add("reload", "command", fields{"run": modules.JSON([]string{"systemctl", "daemon-reload"}), "cwd": text("/")},
		fields{"watch": modules.JSON([]string{"old-timer", "old-service"})})
	return "reload"
}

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

package hosttest

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Systemd is a machine's service manager, behind systemctl and journalctl. It reads the machine's unit files,
// and runs nothing: a unit stays up unless its ExecStart= is /bin/false.
type Systemd struct {
	// Generator, if set, is called at each reload.
	Generator func()

	machine *Machine
	// adminDir gets the links, and unitDirs are where it looks for units, the one that wins first.
	adminDir string
	unitDirs []string
	// users holds the users' own managers, by the name of the user.
	users map[string]*Systemd
	// units holds those that are active or have failed. They keep the files that they were read from until a reload.
	units       map[string]*liveUnit
	journal     map[string][]string
	invocations int
}

type liveUnit struct {
	file        *unitFile
	activeState string
	subState    string
	invocation  string
}

// InstallSystemd gives the machine systemctl, loginctl and journalctl.
func (m *Machine) InstallSystemd() *Systemd {
	s := m.newSystemd(adminUnitDir, runtimeUnitDir, generatedUnitDir, "/lib/systemd/system")
	m.Mkdir(adminUnitDir)
	m.Install("systemctl", s.dispatch)
	m.Install("loginctl", s.loginctl)
	m.Install("journalctl", s.journalctl)
	return s
}

func (m *Machine) newSystemd(unitDirs ...string) *Systemd {
	return &Systemd{
		machine:  m,
		adminDir: unitDirs[0],
		unitDirs: unitDirs,
		users:    map[string]*Systemd{},
		units:    map[string]*liveUnit{},
		journal:  map[string][]string{},
	}
}

// Events gives what has happened to a unit since it was last asked: "start", "stop", "reload" or "fail" for each job.
func (s *Systemd) Events(name string) string {
	events := strings.Join(s.journal[name], " ")
	delete(s.journal, name)
	return events
}

// SetState puts a running unit into another state, such as "activating" and "auto-restart".
func (s *Systemd) SetState(name, activeState, subState string) {
	s.units[name].activeState = activeState
	s.units[name].subState = subState
}

// Describe lists the states of the units, and the machine's files. It suits Scenario.Observe.
func (s *Systemd) Describe() string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.units)) {
		fmt.Fprintln(&out, name, s.units[name].activeState)
	}
	return out.String() + s.machine.Tree()
}

func (s *Systemd) journalctl(command proc.Command, stdout io.Writer) error {
	for _, arg := range command.Argv {
		name, found := strings.CutPrefix(arg, "--unit=")
		if found {
			_, err := io.WriteString(stdout, strings.Join(s.journal[name], "\n"))
			return err
		}
	}
	return nil
}

func (s *Systemd) systemctl(command proc.Command, stdout io.Writer) error {
	var words []string
	options := map[string]string{}
	for _, arg := range command.Argv[1:] {
		option, isOption := strings.CutPrefix(arg, "--")
		if isOption {
			name, value, _ := strings.Cut(option, "=")
			options[name] = value
		} else {
			words = append(words, arg)
		}
	}
	verb, names := words[0], words[1:]
	_, runtime := options["runtime"]
	switch verb {
	case "show":
		return s.show(stdout, names, strings.Split(options["property"], ","))
	case "is-enabled":
		return s.isEnabled(stdout, names)
	case "list-unit-files":
		return s.listUnitFiles(stdout, strings.Split(options["state"], ","))
	case "daemon-reload":
		s.reload()
		return nil
	case "enable", "disable", "mask", "unmask":
		defer s.reload()
		return s.changeLinks(verb, names[0], runtime)
	case "try-restart", "try-reload-or-restart":
		return s.runOnActive(verb, names[0])
	}
	return s.runJob(verb, s.find(names[0]))
}

func (s *Systemd) reload() {
	if s.Generator != nil {
		s.Generator()
	}
	for name, unit := range s.units {
		unit.file = s.readUnit(name)
	}
}

// find gives a unit as systemd has it. One that is not active is read from its files each time.
func (s *Systemd) find(name string) *liveUnit {
	file := s.readUnit(name)
	if unit, ok := s.units[file.id]; ok {
		return unit
	}
	return &liveUnit{file: file, activeState: "inactive", subState: "dead"}
}

func (u *liveUnit) isActive() bool { return u.activeState != "inactive" && u.activeState != "failed" }

func (s *Systemd) show(stdout io.Writer, names, wanted []string) error {
	var blocks []string
	for _, name := range names {
		properties := s.properties(s.find(name))
		var block strings.Builder
		for _, property := range wanted {
			if value, ok := properties[property]; ok {
				fmt.Fprintf(&block, "%s=%s\n", property, value)
			}
		}
		blocks = append(blocks, block.String())
	}
	_, err := io.WriteString(stdout, strings.Join(blocks, "\n"))
	return err
}

func yesNo(value bool) string {
	if value {
		return "yes"
	}
	return "no"
}

func (s *Systemd) properties(u *liveUnit) map[string]string {
	file := u.file
	properties := map[string]string{
		"Id":                          file.id,
		"LoadState":                   file.loadState,
		"ActiveState":                 u.activeState,
		"SubState":                    u.subState,
		"UnitFileState":               s.fileState(s.readUnit(file.id)),
		"FragmentPath":                file.path,
		"SourcePath":                  file.script,
		"DropInPaths":                 strings.Join(file.dropIns, " "),
		"InvocationID":                u.invocation,
		"Type":                        file.value("Type"),
		"RemainAfterExit":             yesNo(file.isSet("RemainAfterExit")),
		"CanReload":                   yesNo(file.value("ExecReload") != ""),
		"RefuseManualStart":           yesNo(file.isSet("RefuseManualStart")),
		"RefuseManualStop":            yesNo(file.isSet("RefuseManualStop")),
		"NeedDaemonReload":            yesNo(s.hasChanged(file)),
		"ConditionResult":             yesNo(s.meetsCondition(file)),
		"ConditionTimestampMonotonic": strconv.Itoa(s.invocations),
	}
	if file.socketService() != "" {
		properties["Accept"] = "no"
		properties["Triggers"] = file.socketService()
	}
	return properties
}

func (s *Systemd) meetsCondition(file *unitFile) bool {
	required := file.value("ConditionPathExists")
	return required == "" || s.machine.Exists(required)
}

// runOnActive restarts or reloads the active units that match a pattern.
func (s *Systemd) runOnActive(verb, pattern string) error {
	for _, name := range slices.Sorted(maps.Keys(s.units)) {
		unit := s.units[name]
		matches, _ := path.Match(pattern, name)
		if !matches || !unit.isActive() {
			continue
		}
		job := "restart"
		if verb == "try-reload-or-restart" && unit.file.value("ExecReload") != "" {
			job = "reload"
		}
		if err := s.runJob(job, unit); err != nil {
			return err
		}
	}
	return nil
}

func (s *Systemd) runJob(verb string, u *liveUnit) error {
	name := u.file.id
	switch verb {
	case "start":
		return s.start(verb, u)
	case "stop":
		if u.file.isSet("RefuseManualStop") {
			return refusedByUnit(verb, name)
		}
		s.stop(u)
		return nil
	case "restart":
		s.stop(u)
		return s.start(verb, u)
	case "reload":
		if u.file.value("ExecReload") == "" {
			return exitf(3, "Failed to reload %s: Job type reload is not applicable for unit %[1]s.", name)
		}
		if !u.isActive() {
			return exitf(1, "%s is not active, cannot reload.", name)
		}
		s.log(name, "reload")
		return nil
	case "reset-failed":
		if u.activeState == "failed" {
			delete(s.units, name)
		}
		return nil
	}
	return fmt.Errorf("it has no verb %s", verb)
}

func refusedByUnit(verb, name string) error {
	return exitf(4, "Failed to %s %s: Operation refused, unit %[2]s may be requested by dependency only "+
		"(it is configured to refuse manual start/stop).", verb, name)
}

func (s *Systemd) log(name, event string) {
	s.journal[name] = append(s.journal[name], event)
}

func (s *Systemd) stop(u *liveUnit) {
	if u.isActive() {
		s.log(u.file.id, "stop")
		u.activeState = "inactive"
		delete(s.units, u.file.id)
	}
}

func (s *Systemd) start(verb string, u *liveUnit) error {
	file := u.file
	name := file.id
	switch {
	case file.loadState == "not-found":
		return exitf(5, "Failed to %s %s: Unit %[2]s not found.", verb, name)
	case file.loadState == "masked":
		return exitf(1, "Failed to %s %s: Unit %[2]s is masked.", verb, name)
	case file.isSet("RefuseManualStart"):
		return refusedByUnit(verb, name)
	case u.isActive():
		return nil
	case file.socketService() != "" && s.find(file.socketService()).isActive():
		return exitf(1, "Job failed. See \"journalctl -xe\" for details.")
	}
	s.invocations++
	if !s.meetsCondition(file) {
		return nil
	}
	s.log(name, "start")
	isOneshot := file.value("Type") == "oneshot"
	fails := file.value("ExecStart") == "/bin/false"
	switch {
	case fails:
		s.log(name, "fail")
		s.units[name] = &liveUnit{file: file, activeState: "failed", subState: "failed"}
	case isOneshot && !file.isSet("RemainAfterExit"):
		delete(s.units, name)
	default:
		s.units[name] = &liveUnit{file: file, activeState: "active", subState: "running", invocation: strconv.Itoa(s.invocations)}
	}
	// systemctl waits only for a oneshot unit to end.
	if fails && isOneshot {
		return exitf(1, "Job for %s failed because the control process exited with error code.", name)
	}
	return nil
}

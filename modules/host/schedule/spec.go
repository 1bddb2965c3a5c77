package schedule

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// Spec declares a schedule.
type Spec struct {
	Name    string           `json:"name"`
	State   modules.State    `json:"state,omitempty"`
	Paths   []string         `json:"paths,omitempty"`
	Every   modules.Duration `json:"every,omitzero"`
	Mode    string           `json:"mode,omitempty"`
	Backend string           `json:"backend,omitempty"`
	Program string           `json:"program,omitempty"`
	// Env is nil if it is not declared.
	Env map[string]string `json:"env,omitzero"`

	Vars               map[string]string `json:"vars,omitempty"`
	VarFiles           []string          `json:"var_files,omitempty"`
	VaultPasswordFiles []string          `json:"vault_password_files,omitempty"`
	VerifyKeys         []string          `json:"verify_keys,omitempty"`
	StateName          string            `json:"state_name,omitempty"`
	Only               []string          `json:"only,omitempty"`
	Tags               []string          `json:"tags,omitempty"`
	SkipTags           []string          `json:"skip_tags,omitempty"`
	Allow              []string          `json:"allow,omitempty"`
	Metrics            string            `json:"metrics,omitempty"`
	Prune              bool              `json:"prune,omitzero"`
	PruneAnyVars       bool              `json:"prune_any_vars,omitzero"`
	UndoOnFailure      bool              `json:"undo_on_failure,omitzero"`
	InsecureRegistry   bool              `json:"insecure_registry,omitzero"`
}

func (s *Spec) every() time.Duration { return cmp.Or(time.Duration(s.Every), 5*time.Minute) }

// option ties a flag of the scheduled run to the field that gives it: a list, a text or a switch.
type option struct {
	flag string
	list *[]string
	text *string
	on   *bool
}

// MetricsFlag starts the argument that names a run's file of metrics.
const MetricsFlag = "--report=prometheus="

// options lists the flags in their order on the command line. vars holds the spec's Vars, as NAME=VALUE.
func (s *Spec) options(vars *[]string) []option {
	return []option{
		{flag: "--var-file=", list: &s.VarFiles},
		{flag: "--vault-password-file=", list: &s.VaultPasswordFiles},
		{flag: "--verify-key=", list: &s.VerifyKeys},
		{flag: "--var=", list: vars},
		{flag: "--name=", text: &s.StateName},
		{flag: "--only=", list: &s.Only},
		{flag: "--tag=", list: &s.Tags},
		{flag: "--skip-tag=", list: &s.SkipTags},
		{flag: "--allow=", list: &s.Allow},
		{flag: MetricsFlag, text: &s.Metrics},
		{flag: "--prune-any-vars", on: &s.PruneAnyVars},
		{flag: "--prune", on: &s.Prune},
		{flag: "--undo-on-failure", on: &s.UndoOnFailure},
		{flag: "--insecure-registry", on: &s.InsecureRegistry},
	}
}

// argv is the command line of a run. It needs no working directory.
func (s *Spec) argv(program string) []string {
	var vars []string
	for _, name := range lists.SortedKeys(s.Vars) {
		vars = append(vars, name+"="+s.Vars[name])
	}
	argv := slices.Concat([]string{program, cmp.Or(s.Mode, "apply")}, s.Paths)
	argv = append(argv, "--quiet", "--scheduled="+s.Name, "--lock-wait="+(s.every()/2).String())
	for _, o := range s.options(&vars) {
		switch {
		case o.list != nil:
			for _, item := range *o.list {
				argv = append(argv, o.flag+item)
			}
		case o.text != nil && *o.text != "":
			argv = append(argv, o.flag+*o.text)
		case o.on != nil && *o.on:
			argv = append(argv, o.flag)
		}
	}
	return argv
}

// Spec gives what declares an installed schedule.
func (s *Schedule) Spec() Spec {
	spec := Spec{Name: s.Name, Every: s.Every, Backend: s.Backend, Program: s.Argv[0], Mode: s.Argv[1], Env: s.Env}
	var vars []string
	for _, arg := range s.Argv[2:] {
		if !strings.HasPrefix(arg, "-") {
			spec.Paths = append(spec.Paths, arg)
		}
		for _, o := range spec.options(&vars) {
			o.read(arg)
		}
	}
	spec.SetVars(vars)
	return spec
}

func (o option) read(arg string) {
	value, isMine := strings.CutPrefix(arg, o.flag)
	switch {
	case !isMine:
	case o.list != nil:
		*o.list = append(*o.list, value)
	case o.text != nil:
		*o.text = value
	case value == "":
		*o.on = true
	}
}

// SetVars takes variables as --var does.
func (s *Spec) SetVars(assignments []string) {
	s.Vars = map[string]string{}
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		s.Vars[name] = value
	}
}

// localPaths lists the files and folders that a run reads.
func (s *Spec) localPaths() []string {
	return slices.DeleteFunc(slices.Concat(s.Paths, s.VarFiles, s.VaultPasswordFiles, s.VerifyKeys), isBundle)
}

func isBundle(path string) bool { return strings.Contains(path, "://") }

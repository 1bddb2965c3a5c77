package eval

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/jinja/filters"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// This file says what a name means in Jinja.

// HostVars is the variables that an inventory gives a host.
type HostVars struct{ At *Frame }

// Keys are in written order.
func (h HostVars) Keys() []string { return h.At.Vars.Keys() }

// Get works out a variable.
func (h HostVars) Get(e *Evaluation, key string) (any, bool, error) { return h.At.Vars.Get(e, key) }

// Variable gives a variable, or else one of Ansible's own names, or else one of ours.
func (h *jinjaHost) Variable(name string) any {
	if h.asked == nil {
		h.asked = map[string]bool{}
	}
	h.asked[name] = true
	if v, found := h.lookUp(name); found {
		return v
	}
	undefined := &python.Undefined{Hint: name + " is not defined", Name: name}
	// Many roles ask whether they have a variable such as env or resources, so only what is in ours is found.
	if slices.Contains(Names, name) {
		undefined.Entries, _ = h.toPython(python.Must(h.Name(name, true))).(python.Mapping)
	}
	return undefined
}

func (h *jinjaHost) IsLiteral(name string) bool {
	v := h.At.Vars.Find(name)
	if v == nil {
		return true
	}
	top := v.Top()
	return top.Node == nil || !top.At.File.Role.TakesJinja() || !source.HoldsJinja(top.Node)
}

func (h *jinjaHost) lookUp(name string) (v any, found bool) {
	if v, found := h.entry(h.At.Vars, name); found {
		return v, true
	}
	v = h.ofInventory(name)
	if v == nil {
		v = h.ofPlay(name)
	}
	if v != nil {
		return v, true
	}
	fact, isAnsibles := strings.CutPrefix(name, "ansible_")
	if !isAnsibles {
		return nil, false
	}
	// How a host is reached is not among the variables of its state.
	own, isHost := h.inventory("own").(HostVars)
	if isHost && own.At.Vars != h.At.Vars {
		if setting, found := h.entry(own, name); found {
			return setting, true
		}
	}
	return h.entry(ansibleFacts{h.At.Scope.Facts()}, fact)
}

// inventory gives an entry of that name. It has some that its keys do not list.
func (h *jinjaHost) inventory(key string) any {
	v, _, err := h.At.Scope.Lookup("inventory").Get(h.Evaluation, key)
	python.Check(err)
	return v
}

// ofInventory gives one of Ansible's names for the hosts, or nil.
func (h *jinjaHost) ofInventory(name string) any {
	switch name {
	case "inventory_hostname":
		return h.inventory("host")
	case "inventory_hostname_short":
		host := python.Text(h.inventory("host"))
		if net.ParseIP(host) != nil {
			return host
		}
		return strings.Split(host, ".")[0]
	case "group_names":
		return python.NewList()
	case "groups":
		return h.toPython(h.inventory("groups"))
	case "hostvars":
		return h.toPython(h.inventory("hosts"))
	case "ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch", "play_hosts":
		return h.toPython(h.inventory("targets"))
	case "inventory_dir", "inventory_file":
		return h.inventory(name)
	}
	return nil
}

// ofPlay gives one of Ansible's other names, or nil.
func (h *jinjaHost) ofPlay(name string) any {
	switch name {
	case "vars":
		return h.namesAt(h.At)
	case "item":
		return h.item()
	case "ansible_facts":
		return h.toPython(ansibleFacts{h.At.Scope.Facts()})
	case "ansible_managed":
		return "Ansible managed"
	case "ansible_check_mode", "ansible_diff_mode":
		return false // A plan must show what an apply writes.
	case "omit":
		return "__omit_place_holder__"
	case "playbook_dir":
		return h.onController(h.At.Scope.Dir())
	case "role_path":
		return h.onController(h.rolePath())
	case "role_name", "ansible_role_name":
		return filepath.Base(h.onController(h.rolePath()))
	case "template_path":
		return filepath.Base(h.template)
	case "template_run_date", "template_mtime", "ansible_date_time":
		python.Raise("%s: %w", name, filters.ErrUnsteady)
	case "template_host", "template_uid", "template_fullpath", "template_destpath", "ansible_version", "ansible_playbook_python":
		python.Raise("the variable %s is not supported", name)
	}
	return nil
}

// item is that of a loop, or of with_dict. It is nil outside a for_each.
func (h *jinjaHost) item() any {
	each, _ := h.At.Each.(Traced)
	switch {
	case h.At.Each == nil:
		return nil
	case each.IsEntry:
		return h.lazily(each)
	}
	item, _ := h.entry(h.At.Each, "value")
	return item
}

// onController spells a path among the state's files as the controller has it. A host has only a copy.
func (h *jinjaHost) onController(path string) string {
	dir, isCopy := h.inventory("state_dir").(string)
	if !isCopy {
		return path
	}
	return filepath.Join(dir, python.Must(filepath.Rel(h.At.Scope.Dir(), path)))
}

// rolePath is the folder that holds the template's `templates`, or else that of the file at hand.
func (h *jinjaHost) rolePath() string {
	role, _, isInRole := strings.CutLast(h.template, "/templates/")
	if isInRole {
		return role
	}
	return h.At.File.Dir
}

// names is all that a name can mean at some place, as a mapping. It is `vars`, and each of `hostvars`.
type names struct {
	host *jinjaHost
	at   *Frame
}

func (h *jinjaHost) namesAt(at *Frame) names { return names{host: h, at: at} }

func (n names) Keys() []any { return python.ListOf(n.at.Vars.Keys()).Items }

func (n names) Get(key any) (any, bool) {
	defer n.host.Enter(n.at)()
	name, _ := python.Usable(key).(string)
	return n.host.lookUp(name)
}

// hostNames is one of `hostvars`. What cannot be worked out there fails once it is used, and is not taken for undefined.
type hostNames struct{ names }

func (n hostNames) Get(key any) (v any, found bool) {
	err := python.Try(func() { v, found = n.names.Get(key) })
	undefined, isUndefined := v.(*python.Undefined)
	if isUndefined {
		written, _, _ := n.at.Vars.Get(n.host.Evaluation, python.Str(key)) // Its fault is in the hint.
		if m, isMapping := AsMapping(written); isMapping {
			return n.host.lazily(m), true
		}
		err = errors.New(undefined.Hint)
	}
	if err == nil || errors.Is(err, value.ErrUnknown) {
		python.Check(err)
		return v, found
	}
	return &python.Undefined{Hint: err.Error(), Refusal: err}, true
}

// ansibleFacts is `ansible_facts`.
type ansibleFacts struct{ of *facts.Set }

func (f ansibleFacts) Keys() []string { return f.of.AnsibleNames() }

func (f ansibleFacts) Get(e *Evaluation, name string) (any, bool, error) {
	if name == "env" {
		_, found, err := f.of.Ansible("user_id")
		return loginEnvironment(f), found, err
	}
	v, found, err := f.of.Ansible(name)
	if found && err == nil && strings.HasPrefix(name, "python") {
		err = f.checkInterpreter(e)
	}
	return v, found, err
}

// checkInterpreter refuses to tell of the system's Python where Ansible would tell of another.
func (f ansibleFacts) checkInterpreter(e *Evaluation) error {
	chosen, isSet := (&jinjaHost{Evaluation: e}).lookUp("ansible_python_interpreter")
	system, _, err := f.of.Get("python")
	if !isSet || err != nil {
		return err
	}
	path := python.Text(chosen)
	if strings.HasPrefix(path, "auto") || path == system.(map[string]any)["path"] {
		return nil
	}
	return fmt.Errorf("ansible_python is supported only for the system's Python, and ansible_python_interpreter is %s", path)
}

// loginEnvironment is `ansible_env`. Only what every login has is the same by hand, from cron and through ssh.
type loginEnvironment ansibleFacts

// Keys has one that stands for the rest, so that the whole is refused.
func (loginEnvironment) Keys() []string { return []string{"HOME", "USER", "LOGNAME", "SHELL", "*"} }

func (l loginEnvironment) Get(_ *Evaluation, name string) (any, bool, error) {
	fact := map[string]string{"HOME": "user_dir", "USER": "user_id", "LOGNAME": "user_id", "SHELL": "user_shell"}[name]
	if fact == "" {
		return nil, true, fmt.Errorf("ansible_env.%s is not supported, since it depends on how a run is started; HOME, USER, LOGNAME and SHELL are", name)
	}
	return l.of.Ansible(fact)
}

// InAnsible gives a variable at a place as Ansible would, as JSON in which what is secret or not known yet is a mark.
func (e *Evaluation) InAnsible(name, mark string) (text string, err error) {
	h := &jinjaHost{Evaluation: e}
	err = python.Try(func() {
		v, _, err := e.At.Vars.Get(e, name)
		python.Check(err)
		converted := h.convert(v, true, 0)
		style := python.JSONStyle{ItemSeparator: ",", KeySeparator: ":", Unknown: mark}
		text = python.ToJSON(converted, style)
	})
	return text, err
}

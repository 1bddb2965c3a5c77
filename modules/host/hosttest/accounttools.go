package hosttest

import (
	"cmp"
	"errors"
	"flag"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// These are the exit codes of the tools that change accounts.
const (
	exitDenied    = 1
	exitBadMember = 3
	exitIDInUse   = 4
	exitNotFound  = 6
	exitIsPrimary = 8
	exitNameInUse = 9
)

// accountCall is a call of one of the tools. Each takes those of the options that its real counterpart takes.
type accountCall struct {
	// name is the account that the call is about.
	name    string
	options map[string]string
	input   string
}

func (c accountCall) has(option string) bool {
	_, given := c.options[option]
	return given
}

func (a *Accounts) installTools() {
	// An option that takes a value ends in "=".
	a.installTool("useradd", a.useradd, "uid= gid= d= shell= comment= system user-group create-home no-create-home")
	a.installTool("usermod", a.usermod, "uid= gid= d= shell= comment= password= lock unlock")
	a.installTool("chage", a.chage, "lastday= mindays= maxdays= warndays= inactive= expiredate=")
	a.installTool("userdel", a.userdel, "remove")
	a.installTool("groupadd", a.groupadd, "gid= system force")
	a.installTool("groupmod", a.groupmod, "gid=")
	a.installTool("groupdel", a.groupdel, "")
	a.installTool("gpasswd", a.gpasswd, "add= delete=")
	a.installTool("chpasswd", a.chpasswd, "encrypted")
}

func (a *Accounts) installTool(program string, run func(accountCall) error, options string) {
	a.machine.Install(program, func(command proc.Command, _ io.Writer) error {
		flags := newFlags()
		for option := range strings.FieldsSeq(options) {
			name, takesValue := strings.CutSuffix(option, "=")
			if takesValue {
				flags.String(name, "", "")
			} else {
				flags.Bool(name, false, "")
			}
		}
		if err := flags.Parse(command.Argv[1:]); err != nil {
			return err
		}
		if !a.machine.System.Privileged {
			return exitf(exitDenied, "%s: Permission denied.", program)
		}
		call := accountCall{name: flags.Arg(0), options: map[string]string{}, input: string(command.Stdin)}
		flags.Visit(func(f *flag.Flag) { call.options[f.Name] = f.Value.String() })
		return run(call)
	})
}

// chooseID gives the id that a call asks for, or else the first free one: from 1000 up, or for the system from 999 down.
func chooseID(call accountCall, option string, isTaken func(id string) bool) int {
	asked, err := strconv.Atoi(call.options[option])
	if err == nil {
		return asked
	}
	id := 1000
	step := 1
	if call.has("system") {
		id = 999
		step = -1
	}
	for isTaken(strconv.Itoa(id)) {
		id += step
	}
	return id
}

func (a *Accounts) hasUser(key string) bool  { return a.user(key) != nil }
func (a *Accounts) hasGroup(key string) bool { return a.group(key) != nil }

func (a *Accounts) useradd(call accountCall) error {
	switch {
	case a.hasUser(call.name):
		return exitf(exitNameInUse, "useradd: user '%s' already exists", call.name)
	case call.has("gid") && !a.hasGroup(call.options["gid"]):
		return exitf(exitNotFound, "useradd: group '%s' does not exist", call.options["gid"])
	case !call.has("gid") && a.hasGroup(call.name):
		return exitf(exitNameInUse,
			"useradd: group %s exists - if you want to add this user to that group, use -g.", call.name)
	case a.hasUser(call.options["uid"]):
		return exitf(exitIDInUse, "useradd: UID %s is not unique", call.options["uid"])
	}
	user := &User{
		Name:    call.name,
		UID:     chooseID(call, "uid", a.hasUser),
		Comment: call.options["comment"],
		Home:    cmp.Or(call.options["d"], "/home/"+call.name),
		Shell:   cmp.Or(call.options["shell"], "/bin/sh"),
		Hash:    "!",
	}
	user.GID = a.primaryGroupFor(call, user.UID).GID
	a.Users[user.Name] = user
	if !call.has("create-home") || a.machine.Exists(user.Home) {
		return nil
	}
	return a.makeHome(user)
}

// primaryGroupFor gives the group that a call names, or else makes one of the user's name, if it can with the user's id.
func (a *Accounts) primaryGroupFor(call accountCall, uid int) *Group {
	if call.has("gid") {
		return a.group(call.options["gid"])
	}
	group := &Group{Name: call.name, GID: uid}
	if a.hasGroup(strconv.Itoa(uid)) {
		group.GID = chooseID(call, "gid", a.hasGroup)
	}
	a.Groups[group.Name] = group
	return group
}

// makeHome copies the skeleton. The home really becomes the user's only if the test runs as root, or as that user.
func (a *Accounts) makeHome(user *User) error {
	m := a.machine
	m.Mkdir(user.Home)
	if m.Exists("/etc/skel") {
		if err := os.CopyFS(m.Path(user.Home), os.DirFS(m.Path("/etc/skel"))); err != nil {
			return err
		}
	}
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(m.Path(user.Home), user.UID, user.GID)
}

func (a *Accounts) usermod(call accountCall) error {
	user := a.Users[call.name]
	holder := a.user(call.options["uid"])
	switch {
	case user == nil || user.Remote:
		return exitf(exitNotFound, "usermod: user '%s' does not exist", call.name)
	case call.has("gid") && !a.hasGroup(call.options["gid"]):
		return exitf(exitNotFound, "usermod: group '%s' does not exist", call.options["gid"])
	case holder != nil && holder != user:
		return exitf(exitIDInUse, "usermod: UID '%d' already exists", holder.UID)
	}
	for option, value := range call.options {
		switch option {
		case "uid":
			user.UID = chooseID(call, "uid", a.hasUser)
		case "gid":
			user.GID = a.group(value).GID
		case "d":
			user.Home = value
		case "shell":
			user.Shell = value
		case "comment":
			user.Comment = value
		case "password":
			user.Hash = value
		case "lock":
			user.Hash = "!" + strings.TrimPrefix(user.Hash, "!")
		case "unlock":
			// It warns, and leaves the lock, where that is all there is.
			user.Hash = cmp.Or(strings.TrimPrefix(user.Hash, "!"), user.Hash)
		}
	}
	return nil
}

// userdel takes the user's own group along if /etc/login.defs says so, and no one else is in it.
func (a *Accounts) userdel(call accountCall) error {
	user := a.Users[call.name]
	if user == nil || user.Remote {
		return exitf(exitNotFound, "userdel: user '%s' does not exist", call.name)
	}
	delete(a.Users, user.Name)
	if user.Ageing != nil {
		a.writeAgeing()
	}
	for _, group := range a.Groups {
		group.remove(user.Name)
	}
	group := a.Groups[user.Name]
	isOwnGroup := group != nil && group.GID == user.GID && len(group.Members) == 0 && a.primaryUserOf(group) == nil
	if isOwnGroup && strings.Contains(a.machine.Read("/etc/login.defs"), "USERGROUPS_ENAB yes") {
		delete(a.Groups, group.Name)
	}
	if call.has("remove") {
		a.machine.Remove(user.Home)
		a.machine.Remove("/var/mail/" + user.Name)
	}
	return nil
}

func (g *Group) remove(user string) {
	g.Members = slices.DeleteFunc(slices.Clone(g.Members), func(member string) bool { return member == user })
}

func (a *Accounts) primaryUserOf(group *Group) *User {
	for _, user := range a.Users {
		if user.GID == group.GID {
			return user
		}
	}
	return nil
}

func (a *Accounts) groupadd(call accountCall) error {
	switch {
	case a.hasGroup(call.name) && call.has("force"):
		return nil
	case a.hasGroup(call.name):
		return exitf(exitNameInUse, "groupadd: group '%s' already exists", call.name)
	case a.hasGroup(call.options["gid"]):
		return exitf(exitIDInUse, "groupadd: GID '%s' already exists", call.options["gid"])
	}
	a.Groups[call.name] = &Group{Name: call.name, GID: chooseID(call, "gid", a.hasGroup)}
	return nil
}

// groupmod takes the users whose primary group it is along to the new id.
func (a *Accounts) groupmod(call accountCall) error {
	group := a.Groups[call.name]
	holder := a.group(call.options["gid"])
	switch {
	case group == nil || group.Remote:
		return exitf(exitNotFound, "groupmod: group '%s' does not exist", call.name)
	case holder != nil && holder != group:
		return exitf(exitIDInUse, "groupmod: GID '%d' already exists", holder.GID)
	}
	gid := chooseID(call, "gid", a.hasGroup)
	for _, user := range a.Users {
		if user.GID == group.GID {
			user.GID = gid
		}
	}
	group.GID = gid
	return nil
}

func (a *Accounts) groupdel(call accountCall) error {
	group := a.Groups[call.name]
	if group == nil || group.Remote {
		return exitf(exitNotFound, "groupdel: group '%s' does not exist", call.name)
	}
	user := a.primaryUserOf(group)
	if user != nil {
		return exitf(exitIsPrimary, "groupdel: cannot remove the primary group of user '%s'", user.Name)
	}
	delete(a.Groups, group.Name)
	return nil
}

func (a *Accounts) gpasswd(call accountCall) error {
	group := a.Groups[call.name]
	joiner := call.options["add"]
	leaver := call.options["delete"]
	switch {
	case group == nil || group.Remote:
		return exitf(exitBadMember, "gpasswd: group '%s' does not exist in /etc/group", call.name)
	case joiner != "" && !a.hasUser(joiner):
		return exitf(exitBadMember, "gpasswd: user '%s' does not exist", joiner)
	case leaver != "" && !slices.Contains(group.Members, leaver):
		return exitf(exitBadMember, "gpasswd: user '%s' is not a member of '%s'", leaver, group.Name)
	case leaver != "":
		group.remove(leaver)
	case !slices.Contains(group.Members, joiner):
		group.Members = append(group.Members, joiner)
	}
	return nil
}

func (a *Accounts) chpasswd(call accountCall) error {
	if !call.has("encrypted") {
		return errors.New("it takes only hashes")
	}
	name, hash, _ := strings.Cut(strings.TrimSuffix(call.input, "\n"), ":")
	user := a.Users[name]
	if user == nil || user.Remote {
		return exitf(exitDenied, "chpasswd: line 1: user '%s' does not exist", name)
	}
	user.Hash = hash
	return nil
}

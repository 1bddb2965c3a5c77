package accounts

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// noID stands for the uid and the gid of a user who does not exist yet.
const noID = -1

// userReader reads the system for a batch of users. Each of its functions reads once, when it is first needed.
type userReader struct {
	view        *tool.View
	passwords   func() (map[string]string, error)
	ageing      func() (map[string]*ageing, error)
	memberships func() (map[string][]string, error)
	defaults    func() (*defaults, error)
}

// userDraft is the plan of one user as it takes shape.
type userDraft struct {
	*userReader
	*userItem
	plan modules.Plan
	// live is nil for a user who does not exist.
	live *account.User
	// after is the user as the plan leaves them.
	after Planned
	// options are those of the call of useradd, usermod or userdel.
	options []string
}

func (k userKind) plan(ctx context.Context, b userBatch) []modules.Plan {
	view := k.system.View(b.Env)
	var users, groups []string
	for _, it := range b.Items {
		users = append(users, it.Spec.Name)
		groups = append(groups, it.Spec.Group)
		groups = append(groups, it.Spec.Groups...)
	}
	if err := Preload(ctx, view, users, groups); err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	reader := &userReader{
		view:        view,
		passwords:   sync.OnceValues(view.Accounts.Passwords),
		ageing:      sync.OnceValues(func() (map[string]*ageing, error) { return readAgeing(k.system) }),
		memberships: sync.OnceValues(func() (map[string][]string, error) { return readMemberships(ctx, view) }),
		defaults:    sync.OnceValues(func() (*defaults, error) { return readDefaults(ctx, view) }),
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *userItem) (modules.Plan, error) {
		d := &userDraft{userReader: reader, userItem: it}
		err := d.decide(ctx)
		return d.plan, err
	})
}

func (d *userDraft) decide(ctx context.Context) error {
	live, err := d.view.Accounts.User(ctx, d.Spec.Name)
	if err != nil {
		return err
	}
	d.live = live
	switch {
	case d.Spec.State.Absent() && live == nil:
		return nil
	case d.Spec.State.Absent():
		return d.remove(ctx)
	case live == nil:
		return d.create(ctx)
	}
	return d.update(ctx)
}

func (d *userDraft) show(change modules.Change) {
	d.plan.Changes = append(d.plan.Changes, change)
}

// showField lists the new value of a field, and the old one if the user exists.
func (d *userDraft) showField(field, from, to string) {
	if d.live == nil {
		d.show(modules.Added(field, to))
	} else {
		d.show(modules.Changed(field, from, to))
	}
}

func (d *userDraft) addEffect(effect modules.Effect) {
	d.plan.Effects = append(d.plan.Effects, effect)
}

// callWithOptions plans a call of a tool on the user, with the options that have been gathered.
func (d *userDraft) callWithOptions(argv ...string) {
	d.Step.addCall(slices.Concat(argv, d.options, []string{"--", d.Spec.Name})...)
}

func (d *userDraft) create(ctx context.Context) error {
	s := &d.Spec
	defaults, err := d.defaults()
	if err != nil {
		return err
	}
	if err := checkNewName(s.Name); err != nil {
		return err
	}
	d.plan.Action = modules.Create
	d.show(modules.Added("name", s.Name))
	d.after.Home = filepath.Join(defaults.homesDir, s.Name)
	if s.System {
		d.show(modules.Added("system", "true"))
		d.options = append(d.options, "--system")
	}
	if err := d.planFields(ctx, &account.User{UID: noID, GID: noID}); err != nil {
		return err
	}
	if s.Group == "" {
		if err := d.planOwnGroup(ctx); err != nil {
			return err
		}
	}
	homeOption := "--no-create-home"
	if s.makesHome() {
		homeOption = "--create-home"
		if err := d.predictHome(defaults); err != nil {
			return err
		}
	}
	d.callWithOptions("useradd", homeOption)
	d.planNewShadow()
	if err := d.planLinger(); err != nil {
		return err
	}
	d.addEffect(d.after.effect(userKey(s.Name)))
	return d.planMemberships(ctx)
}

// planOwnGroup gives a new user the group of the same name, which useradd makes if there is none.
func (d *userDraft) planOwnGroup(ctx context.Context) error {
	name := d.Spec.Name
	err := d.planPrimaryGroup(ctx, name, noID)
	if tool.IsMissing(err) {
		d.after.Group = name
		d.options = append(d.options, "--user-group")
		d.show(modules.Added("group", name))
		d.addEffect(Planned{}.effect(groupKey(name)))
		return nil
	}
	if err != nil {
		return err
	}
	isSystemGroup := d.after.GID != nil && *d.after.GID < firstRegularID
	if isSystemGroup && !d.Spec.System {
		d.plan.Notice = "the system's group " + name +
			" becomes its primary group, with all that this allows; `group` names another"
	}
	return nil
}

func (d *userDraft) update(ctx context.Context) error {
	live := d.live
	d.after.Account = fileplan.Account{ID: &live.UID, GID: &live.GID, Home: live.Home}
	if err := d.planFields(ctx, live); err != nil {
		return err
	}
	if err := d.checkUpdate(); err != nil {
		return err
	}
	if d.options != nil {
		d.callWithOptions("usermod")
	}
	if err := d.planMemberships(ctx); err != nil {
		return err
	}
	var notice string
	err := d.compareShadow()
	if errors.Is(err, fs.ErrPermission) {
		notice = "only root can read /etc/shadow, so the password, its lock and its ageing are not compared"
	} else if err != nil {
		return err
	}
	if err := d.planLinger(); err != nil {
		return err
	}
	switch {
	case d.plan.Changes != nil:
		d.after.Group = cmp.Or(d.after.Group, d.view.Accounts.Name(ctx, "group", live.GID))
		d.plan.Action = modules.Update
		d.plan.Notice = cmp.Or(notice, d.plan.Notice)
		d.addEffect(d.after.effect(userKey(d.Spec.Name)))
	case notice != "":
		d.plan = modules.Plan{Action: modules.Deferred, Reason: notice}
	}
	return nil
}

// checkUpdate fails if usermod would refuse the planned fields, or would lock the user out.
func (d *userDraft) checkUpdate() error {
	s := &d.Spec
	needsLocalUser := d.options != nil || s.usesShadow()
	if needsLocalUser && !d.view.Accounts.IsLocal("user", s.Name) {
		return notLocal("user", s.Name)
	}
	if s.Shell != "" && s.Shell != d.live.Shell {
		shell, err := d.view.Find("shell", s.Shell)
		if err != nil {
			return err
		}
		if shell.Node == nil {
			return modules.Lacks("shell", fileplan.Key(s.Shell), "the shell "+s.Shell)
		}
	}
	if *d.after.ID != d.live.UID || d.after.Home != d.live.Home {
		return checkIdle(d.view.System, "name", d.live, false)
	}
	return nil
}

// planFields plans the fields that useradd and usermod have in common.
func (d *userDraft) planFields(ctx context.Context, old *account.User) error {
	s := &d.Spec
	if s.UID != nil && *s.UID != old.UID {
		if err := checkIDFree(ctx, d.view, "user", "uid", *s.UID); err != nil {
			return err
		}
		d.planField("uid", "--uid", strconv.Itoa(old.UID), strconv.Itoa(*s.UID))
		d.after.ID = s.UID
		d.plan.Provisional = mayBeTaken(d.view, "user", s.UID)
		d.Step.TakesID = true
	}
	if s.Group != "" {
		if err := d.planPrimaryGroup(ctx, s.Group, old.GID); err != nil {
			return err
		}
	}
	if s.Home != "" && s.Home != filepath.Clean(old.Home) {
		d.planField("home", "-d", old.Home, s.Home)
		d.after.Home = s.Home
	}
	if s.Shell != "" {
		d.planField("shell", "--shell", old.Shell, s.Shell)
	}
	if s.Comment != nil {
		d.planField("comment", "--comment", old.Comment, *s.Comment)
	}
	return nil
}

// planField plans one field, for which the tools have an option.
func (d *userDraft) planField(field, option, from, to string) {
	if from != to {
		d.showField(field, from, to)
		d.options = append(d.options, option, to)
	}
}

func (d *userDraft) planPrimaryGroup(ctx context.Context, name string, oldGID int) error {
	plannedGID, err := d.view.Accounts.PlannedID(ctx, "group", "group", name)
	if err != nil {
		return err
	}
	d.after.Group = name
	d.after.GID = nil
	if plannedGID != hostfs.PendingID {
		d.after.GID = &plannedGID
	}
	currentGID, exists, err := d.view.Accounts.ID(ctx, "group", name)
	if err != nil {
		return err
	}
	// groupmod takes the users of a group along to its new id.
	isInGroup := exists && currentGID == oldGID
	if isInGroup || plannedGID == oldGID {
		return nil
	}
	from := ""
	if d.live != nil {
		from = d.view.Accounts.Name(ctx, "group", oldGID)
	}
	d.planField("group", "--gid", from, name)
	return nil
}

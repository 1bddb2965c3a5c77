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
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// userReader reads the system once for a batch of users.
type userReader struct {
	*fileplan.Planner
	env         modules.Env
	passwords   func() (map[string]string, error)
	memberships func() (map[string][]string, error)
	defaults    func() (*defaults, error)
}

// userDraft is the plan of one user as it takes shape.
type userDraft struct {
	*userReader
	*userItem
	plan modules.Plan
	// live is nil for a user who does not exist, and after is what the plan leaves.
	live  *account.User
	after Planned
	// options are those of the call of useradd or usermod.
	options []string
}

func planUsers(ctx context.Context, b userBatch) []modules.Plan {
	p := fileplan.New(b.Env)
	var users, groups []string
	for _, it := range b.Items {
		users, groups = append(users, it.Spec.Name), append(append(groups, it.Spec.Group), it.Spec.Groups...)
	}
	if err := Preload(ctx, p, users, groups); err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	r := &userReader{
		Planner: p, env: b.Env, passwords: sync.OnceValues(account.Passwords),
		memberships: sync.OnceValues(func() (map[string][]string, error) { return memberships(ctx, p.Accounts) }),
		defaults:    sync.OnceValues(func() (*defaults, error) { return readDefaults(ctx, p) }),
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *userItem) (modules.Plan, error) {
		d := &userDraft{userReader: r, userItem: it}
		var err error
		switch d.live, err = p.Accounts.User(ctx, it.Spec.Name); {
		case err != nil || it.Spec.State.Absent() && d.live == nil:
		case it.Spec.State.Absent():
			err = d.remove(ctx)
		case d.live == nil:
			err = d.create(ctx)
		default:
			err = d.update(ctx)
		}
		return d.plan, err
	})
}

// set plans one field, for which the tools have an option.
func (d *userDraft) set(field, option, from, to string) {
	change := modules.Added(field, to)
	if d.live != nil {
		change.From = &from
	}
	if from != to {
		d.plan.Changes, d.options = append(d.plan.Changes, change), append(d.options, option, to)
	}
}

// fields plans what useradd and usermod have in common.
func (d *userDraft) fields(ctx context.Context, old *account.User) error {
	s := &d.Spec
	if s.UID != nil && *s.UID != old.UID {
		if err := checkFree(ctx, d.Planner, "user", "uid", *s.UID); err != nil {
			return err
		}
		d.set("uid", "--uid", strconv.Itoa(old.UID), strconv.Itoa(*s.UID))
		d.after.ID, d.Step.Numbered = s.UID, true
	}
	if s.Group != "" {
		if err := d.primaryGroup(ctx, s.Group, old.GID); err != nil {
			return err
		}
	}
	if s.Home != "" && s.Home != filepath.Clean(old.Home) {
		d.set("home", "-d", old.Home, s.Home)
		d.after.Home = s.Home
	}
	d.set("shell", "--shell", old.Shell, cmp.Or(s.Shell, old.Shell))
	d.set("comment", "--comment", old.Comment, *cmp.Or(s.Comment, &old.Comment))
	return nil
}

func (d *userDraft) primaryGroup(ctx context.Context, name string, old int) error {
	gid, err := d.AccountID(ctx, "group", "group", name)
	if err != nil {
		return err
	}
	if d.after.Group, d.after.GID = name, nil; gid != hostfs.PendingID {
		d.after.GID = &gid
	}
	// groupmod takes the users of a group along to its new id.
	now, found, err := d.Accounts.ID(ctx, "group", name)
	if err == nil && gid != old && (!found || now != old) {
		from := ""
		if d.live != nil {
			from = d.Accounts.Name(ctx, "group", old)
		}
		d.set("group", "--gid", from, name)
	}
	return err
}

func (d *userDraft) create(ctx context.Context) error {
	s := &d.Spec
	defaults, err := d.defaults()
	if err := cmp.Or(err, checkLength(s.Name)); err != nil {
		return err
	}
	d.plan.Action, d.plan.Changes = modules.Create, []modules.Change{modules.Added("name", s.Name)}
	d.after.Home = filepath.Join(defaults.homes, s.Name)
	if s.System {
		d.plan.Changes, d.options = append(d.plan.Changes, modules.Added("system", "true")), []string{"--system"}
	}
	if err := d.fields(ctx, &account.User{UID: -1, GID: -1}); err != nil {
		return err
	}
	if s.Group == "" {
		err := d.primaryGroup(ctx, s.Name, -1)
		if failure := modules.AsFailure(err); failure != nil && failure.Missing == "" {
			return err
		} else if failure != nil {
			d.after.Group, d.options = s.Name, append(d.options, "--user-group")
			d.plan.Changes, d.plan.Effects = append(d.plan.Changes, modules.Added("group", s.Name)), []modules.Effect{Planned{}.effect("group:" + s.Name)}
		} else if d.after.GID != nil && *d.after.GID < 1000 && !s.System {
			d.plan.Notice = "the system's group " + s.Name + " becomes its primary group, with all that this allows; `group` names another"
		}
	}
	homeOption := "--no-create-home"
	if s.makesHome() {
		homeOption, err = "--create-home", d.planHome(defaults)
	}
	d.Step.call(slices.Concat([]string{"useradd", homeOption}, d.options, []string{"--", s.Name})...)
	if s.PasswordHash != "" {
		d.setPassword(nil)
	}
	d.plan.Effects = append(d.plan.Effects, d.after.effect("user:"+s.Name))
	return cmp.Or(err, d.groups(ctx))
}

func (d *userDraft) update(ctx context.Context) error {
	s, live := &d.Spec, d.live
	d.after = Planned{Account: fileplan.Account{ID: &live.UID, GID: &live.GID, Home: live.Home}}
	if err := d.fields(ctx, live); err != nil {
		return err
	}
	if (d.options != nil || s.PasswordHash != "") && !d.Accounts.IsLocal("user", s.Name) {
		return notLocal("user", s.Name)
	}
	if s.Shell != "" && s.Shell != live.Shell {
		// usermod would only warn, and the user could no longer log in.
		if shell, err := d.Locate("shell", s.Shell, true, true); err != nil || shell.Node == nil {
			return cmp.Or[error](err, modules.Lacks("shell", fileplan.Key(s.Shell), "the shell "+s.Shell))
		}
	}
	if *d.after.ID != live.UID || d.after.Home != live.Home {
		if err := checkIdle("name", live); err != nil {
			return err
		}
	}
	if d.options != nil {
		d.Step.call(slices.Concat([]string{"usermod"}, d.options, []string{"--", s.Name})...)
	}
	if err := d.groups(ctx); err != nil {
		return err
	}
	var unread string
	if s.PasswordHash != "" {
		switch hashes, err := d.passwords(); {
		case errors.Is(err, fs.ErrPermission):
			unread = "only root can read /etc/shadow, so password_hash is not compared"
		case err != nil:
			return err
		case hashes[s.Name] != s.PasswordHash:
			d.setPassword(new(hashes[s.Name]))
		}
	}
	if d.plan.Changes != nil {
		d.after.Group = cmp.Or(d.after.Group, d.Accounts.Name(ctx, "group", live.GID))
		d.plan.Action, d.plan.Notice, d.plan.Effects = modules.Update, unread, []modules.Effect{d.after.effect("user:" + s.Name)}
	} else if unread != "" {
		d.plan = modules.Plan{Action: modules.Deferred, Reason: unread}
	}
	return nil
}

func (d *userDraft) setPassword(old *string) {
	d.Step.Password = true
	d.plan.Changes = append(d.plan.Changes, modules.Change{Path: "password_hash", From: old, To: &d.Spec.PasswordHash, Private: true})
}

func (d *userDraft) remove(ctx context.Context) error {
	s, live := &d.Spec, d.live
	if live.UID == 0 {
		return modules.Fail("state", "%s has the uid 0, and is never removed", s.Name)
	} else if !d.Accounts.IsLocal("user", s.Name) {
		return notLocal("user", s.Name)
	}
	d.plan = modules.Plan{
		Action: modules.Delete, Changes: []modules.Change{modules.Removed("uid", strconv.Itoa(live.UID))},
		Effects: []modules.Effect{{Key: "user:" + s.Name, Gone: true}},
	}
	if s.RemoveHome {
		if err := d.removeHome(ctx); err != nil {
			return err
		}
	}
	if err := checkIdle("state", live); err != nil {
		return err
	}
	d.Step.call(slices.Concat([]string{"userdel"}, d.options, []string{"--", s.Name})...)
	// userdel also removes the user's own group, if no one else is in it.
	group, err := d.Accounts.Group(ctx, s.Name)
	defaults, defaultsErr := d.defaults()
	if err := errors.Join(err, defaultsErr); err != nil || !defaults.userGroups || group == nil || group.GID != live.GID ||
		slices.ContainsFunc(group.Members, func(member string) bool { return member != s.Name }) {
		return err
	}
	if other, err := primaryOf(ctx, d.Planner, d.env, group, s.Name); err != nil || other != "" {
		return err
	}
	if slices.ContainsFunc(d.Declared, func(g modules.Declaration) bool { return g.Key == "group:"+s.Name && !g.Absent }) {
		d.Step.call("groupadd", "--force", "--gid="+strconv.Itoa(group.GID), "--", s.Name)
		return nil
	}
	d.plan.Changes = append(d.plan.Changes, modules.Removed("group", s.Name))
	d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: "group:" + s.Name, Gone: true})
	return nil
}

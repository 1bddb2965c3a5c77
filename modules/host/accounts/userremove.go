package accounts

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

func (d *userDraft) remove(ctx context.Context) error {
	name := d.Spec.Name
	if d.live.UID == 0 {
		return modules.Fail("state", "%s has the uid 0, and is never removed", name)
	}
	if !d.view.Accounts.IsLocal("user", name) {
		return notLocal("user", name)
	}
	d.plan.Action = modules.Delete
	d.show(modules.Removed("uid", strconv.Itoa(d.live.UID)))
	d.addEffect(modules.Effect{Key: userKey(name), Gone: true})
	if d.Spec.RemoveHome {
		if err := d.removeHome(ctx); err != nil {
			return err
		}
	}
	endsManager := lingers(d.view.System, name)
	if err := checkIdle(d.view.System, "state", d.live, endsManager); err != nil {
		return err
	}
	if endsManager {
		d.planManagerEnd()
	}
	d.callWithOptions("userdel")
	return d.planLossOfOwnGroup(ctx)
}

// planLossOfOwnGroup shows the group that userdel takes along, or brings it back if the files declare it.
func (d *userDraft) planLossOfOwnGroup(ctx context.Context) error {
	name := d.Spec.Name
	group, err := d.groupRemovedWithUser(ctx)
	if err != nil || group == nil {
		return err
	}
	isDeclared := slices.ContainsFunc(d.Declared, func(declaration modules.Declaration) bool {
		return declaration.Key == groupKey(name) && !declaration.Absent
	})
	if isDeclared {
		d.Step.addCall("groupadd", "--force", "--gid="+strconv.Itoa(group.GID), "--", name)
		return nil
	}
	d.show(modules.Removed("group", name))
	d.addEffect(modules.Effect{Key: groupKey(name), Gone: true})
	return nil
}

// groupRemovedWithUser gives the user's own group if no one else is in it, since userdel then removes it. Else it is nil.
func (d *userDraft) groupRemovedWithUser(ctx context.Context) (*account.Group, error) {
	name := d.Spec.Name
	group, err := d.view.Accounts.Group(ctx, name)
	if err != nil {
		return nil, err
	}
	defaults, err := d.defaults()
	if err != nil {
		return nil, err
	}
	isOwnGroup := defaults.userGroups && group != nil && group.GID == d.live.GID
	if !isOwnGroup || slices.ContainsFunc(group.Members, func(member string) bool { return member != name }) {
		return nil, nil
	}
	otherUser, err := primaryUserOf(ctx, d.view, group, name)
	if err != nil || otherUser != "" {
		return nil, err
	}
	return group, nil
}

// removeHome has userdel remove a home that is this user's alone, and with it the mailbox.
func (d *userDraft) removeHome(ctx context.Context) error {
	if !filepath.IsAbs(d.live.Home) {
		return nil
	}
	home, err := d.view.FindNoFollow("remove_home", filepath.Clean(d.live.Home))
	if err != nil || home.Node == nil {
		return err
	}
	if err := d.checkHomeIsOwn(ctx, home); err != nil {
		return err
	}
	d.options = append(d.options, "--remove")
	d.show(modules.Removed("home", home.Path))

	defaults, err := d.defaults()
	if err != nil {
		return err
	}
	mailbox, err := d.view.FindNoFollow("remove_home", defaults.mailDir+"/"+d.Spec.Name)
	if err != nil {
		return err
	}
	if mailbox.Node != nil {
		d.show(modules.Removed("mailbox", mailbox.Path))
		if err := d.predictRemoval(mailbox); err != nil {
			return err
		}
	}
	return d.predictRemoval(home)
}

func (d *userDraft) checkHomeIsOwn(ctx context.Context, home *hostfs.Place) error {
	name := d.Spec.Name
	if home.Node.Type != hostfs.Dir || home.Node.UID != d.live.UID || home.Path == "/" {
		return modules.Fail("remove_home", "the home %s is not a folder that %s owns; leave `remove_home` out", home.Path, name)
	}
	users, err := localUsers(ctx, d.view)
	if err != nil {
		return err
	}
	for _, other := range users {
		livesThere := strings.HasPrefix(other.Home+"/", filepath.Clean(d.live.Home)+"/")
		if livesThere && other.Name != name && !willBeGone(d.view, userKey(other.Name)) {
			return modules.Fail("remove_home", "%s also holds the home of %s; leave `remove_home` out", home.Path, other.Name)
		}
	}
	return nil
}

// predictRemoval gives an effect to all that goes with a place, so that what is protected in it stops the removal.
func (d *userDraft) predictRemoval(place *hostfs.Place) error {
	if hostfs.IsMountPoint(place.Path) {
		return modules.Fail("remove_home", "%s is a mount point; unmount it first", place.Path)
	}
	d.addEffect(modules.Effect{Key: fileplan.Key(place.Path), Gone: true})
	return d.view.Children(place, func(_ string, child *hostfs.Place) error {
		return d.predictRemoval(child)
	})
}

// localUsers lists the users in /etc/passwd, in the order of their names. It passes over a line that is cut short.
func localUsers(ctx context.Context, view *tool.View) ([]*account.User, error) {
	names, err := view.Accounts.Local("user")
	if err != nil {
		return nil, err
	}
	var users []*account.User
	for _, name := range names {
		user, err := view.Accounts.User(ctx, name)
		if err != nil {
			return nil, err
		}
		if user != nil {
			users = append(users, user)
		}
	}
	return users, nil
}

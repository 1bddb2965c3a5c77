package accounts

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// defaults are the settings of useradd and userdel that a plan depends on.
type defaults struct {
	homes, skeleton, mail string
	homeMode              uint32
	userGroups            bool
}

func readDefaults(ctx context.Context, p *fileplan.Planner) (*defaults, error) {
	settings := map[string]string{}
	_, err := p.Draft(&fileplan.Step{}, func(files *fileplan.Draft) error {
		for _, path := range []string{"/etc/login.defs", "/etc/default/useradd"} {
			text, err := tool.Settings(ctx, files, path)
			if err != nil && !errors.Is(err, fs.ErrPermission) {
				return err
			}
			for line := range strings.Lines(text) {
				if words := strings.Fields(strings.Replace(line, "=", " ", 1)); len(words) == 2 {
					settings[words[0]] = words[1]
				}
			}
		}
		return nil
	})
	d := &defaults{
		homes: cmp.Or(settings["HOME"], "/home"), skeleton: cmp.Or(settings["SKEL"], "/etc/skel"), mail: cmp.Or(settings["MAIL_DIR"], "/var/mail"),
		homeMode: 0o755, userGroups: strings.EqualFold(settings["USERGROUPS_ENAB"], "yes"),
	}
	if mode, err := strconv.ParseUint(settings["HOME_MODE"], 8, 12); err == nil {
		d.homeMode = uint32(mode)
	} else if mask, err := strconv.ParseUint(settings["UMASK"], 8, 12); err == nil {
		d.homeMode = 0o777 &^ uint32(mask)
	}
	return d, err
}

// planHome tells later plans of the home that useradd makes, with the folders above it and the skeleton in it.
func (d *userDraft) planHome(defaults *defaults) error {
	home, err := d.Locate("home", d.after.Home, true, false)
	if err != nil || home.Node != nil {
		return err
	}
	if err := home.CheckWritable(); err != nil {
		return modules.Fail("home", "%v", err)
	}
	if d.Spec.Home == "" {
		d.plan.Changes = append(d.plan.Changes, modules.Added("home", d.after.Home))
	}
	for _, dir := range home.Missing {
		d.expect(dir, hostfs.Node{Type: hostfs.Dir, Mode: 0o755})
	}
	d.expect(home.Path, d.owned(&hostfs.Node{Type: hostfs.Dir, Mode: defaults.homeMode}))
	skeleton, err := d.Locate("home", defaults.skeleton, true, true)
	if err != nil {
		return err
	}
	return d.copySkeleton(skeleton, home.Path)
}

func (d *userDraft) copySkeleton(from *hostfs.Place, to string) error {
	_, err := d.Draft(&fileplan.Step{}, func(files *fileplan.Draft) error {
		return files.Children(from, func(name string, child *hostfs.Place) error {
			d.expect(to+"/"+name, d.owned(child.Node))
			return d.copySkeleton(child, to+"/"+name)
		})
	})
	return err
}

func (d *userDraft) expect(path string, node hostfs.Node) {
	d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: fileplan.Key(path), Value: modules.JSON(node)})
}

// owned is a copy of a node that belongs to the new user.
func (d *userDraft) owned(like *hostfs.Node) hostfs.Node {
	pending := new(hostfs.PendingID)
	node := hostfs.Node{
		Type: like.Type, Mode: like.Mode, Target: like.Target, Content: like.Content,
		UID: *cmp.Or(d.after.ID, pending), GID: *cmp.Or(d.after.GID, pending),
	}
	if d.after.ID == nil {
		node.Owner = d.Spec.Name
	}
	if d.after.GID == nil {
		node.Group = d.after.Group
	}
	return node
}

// removeHome has userdel remove a home that is this user's alone.
func (d *userDraft) removeHome(ctx context.Context) error {
	if !filepath.IsAbs(d.live.Home) {
		return nil
	}
	home, err := d.Locate("remove_home", filepath.Clean(d.live.Home), false, true)
	if err != nil || home.Node == nil {
		return err
	}
	if home.Node.Type != hostfs.Dir || home.Node.UID != d.live.UID || home.Path == "/" {
		return modules.Fail("remove_home", "the home %s is not a folder that %s owns; leave `remove_home` out", home.Path, d.Spec.Name)
	}
	names, err := d.Accounts.Local("user")
	if err != nil {
		return err
	}
	for _, name := range names {
		other, err := d.Accounts.User(ctx, name)
		if err != nil {
			return err
		}
		if effect, _ := d.env.Pending.Get("user:" + name); other != nil && name != d.Spec.Name && !effect.Gone && strings.HasPrefix(other.Home+"/", filepath.Clean(d.live.Home)+"/") {
			return modules.Fail("remove_home", "%s also holds the home of %s; leave `remove_home` out", home.Path, name)
		}
	}
	d.options, d.plan.Changes = []string{"--remove"}, append(d.plan.Changes, modules.Removed("home", home.Path))
	// userdel takes the mailbox along.
	defaults, err := d.defaults()
	if err != nil {
		return err
	}
	mailbox, err := d.Locate("remove_home", defaults.mail+"/"+d.Spec.Name, false, true)
	if err == nil && mailbox.Node != nil {
		d.plan.Changes, err = append(d.plan.Changes, modules.Removed("mailbox", mailbox.Path)), d.expectGone(mailbox)
	}
	return cmp.Or(err, d.expectGone(home))
}

// expectGone lists all that goes with a home, so that what is protected in it stops the removal.
func (d *userDraft) expectGone(place *hostfs.Place) error {
	if hostfs.IsMountPoint(place.Path) {
		return modules.Fail("remove_home", "%s is a mount point; unmount it first", place.Path)
	}
	d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: fileplan.Key(place.Path), Gone: true})
	_, err := d.Draft(&fileplan.Step{}, func(files *fileplan.Draft) error {
		return files.Children(place, func(_ string, child *hostfs.Place) error { return d.expectGone(child) })
	})
	return err
}

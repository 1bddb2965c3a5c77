package accounts

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// User is the user kind.
func User(system *tool.System) modules.Kind {
	k := userKind{system}
	return modules.Define(modules.Definition[userSpec, step]{
		Info: modules.Info{
			Name:   "user",
			Schema: schemas.Of("user"),
			Prune:  modules.PruneDeletes,
		},
		Check:  checkUser,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type userKind struct {
	system *tool.System
}

type userSpec struct {
	Name            string        `json:"name"`
	State           modules.State `json:"state,omitempty"`
	UID             *int          `json:"uid,omitzero"`
	Group           string        `json:"group,omitempty"`
	Groups          textlist.List `json:"groups,omitempty"`
	ExclusiveGroups bool          `json:"exclusive_groups,omitzero"`
	Home            string        `json:"home,omitempty"`
	CreateHome      *bool         `json:"create_home,omitzero"`
	Shell           string        `json:"shell,omitempty"`
	Comment         *string       `json:"comment,omitzero"`
	System          bool          `json:"system,omitzero"`
	PasswordHash    string        `json:"password_hash,omitempty"`
	Locked          *bool         `json:"locked,omitzero"`
	ageingSpec
	Linger     *bool `json:"linger,omitzero"`
	RemoveHome bool  `json:"remove_home,omitzero"`
}

type (
	userItem  = modules.Item[userSpec, step]
	userBatch = modules.Batch[userSpec, step]
)

// makesHome reports whether a new user gets a home folder.
func (s *userSpec) makesHome() bool {
	if s.CreateHome != nil {
		return *s.CreateHome
	}
	homelessSystemUser := s.System && s.Home == ""
	return !homelessSystemUser && s.Home != "/nonexistent"
}

func checkUser(it *userItem) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Object: userKey(s.Name), Absent: s.State.Absent(), Surveys: groupKey(s.Name)}
	CheckName(&c, "name", s.Name)
	checkField(&c, "home", s.Home)
	checkField(&c, "shell", s.Shell)
	if s.Comment != nil {
		checkField(&c, "comment", *s.Comment)
	}
	checkField(&c, "password_hash", s.PasswordHash)
	isPlainPassword := s.PasswordHash != "" && !strings.ContainsAny(s.PasswordHash[:1], "$!*")
	if isPlainPassword && len(c.Problems) == 0 {
		c.Refuse("password_hash",
			"password_hash takes a hash, not the password; make one with `openssl passwd -6`, or write `!` for none")
	}
	s.checkAgeing(&c)
	checkGroupOfUser(&c, "group", cmp.Or(s.Group, s.Name))
	for _, group := range s.Groups {
		checkGroupOfUser(&c, "groups", group)
	}
	if s.Shell != "" && !filepath.IsAbs(s.Shell) {
		c.Refuse("shell", "the shell must be an absolute path")
	}
	if !c.Absent {
		addUserEdges(&c, it)
	}
	return c
}

// checkField refuses text that a field of the user database cannot hold.
func checkField(c *modules.Checked, field, value string) {
	// This keeps a user within what the tools take: 32 KiB for a whole entry, and 8 KiB for a line of chpasswd.
	const maxField = 8000
	if strings.Contains(value, ":") || !tool.OneLine(value) {
		c.Refuse(field, "%s cannot hold a colon or a line break, which end a field of the user database", field)
	}
	if len(value) > maxField {
		c.Refuse(field, "%s has %d bytes, and a field of the user database takes up to %d", field, len(value), maxField)
	}
}

// checkGroupOfUser checks the name or number of one of a user's groups, and orders the user after that group.
func checkGroupOfUser(c *modules.Checked, field, group string) {
	if group == "" || strings.ContainsAny(group, ":,") || strings.ContainsAny(group[:1], "+-") || !tool.OneLine(group) {
		c.Refuse(field, "%q is not the name of a group; several go in a list", group)
	}
	// Two users may each be in the other's own group, so this edge must be able to give way.
	c.Prefers = append(c.Prefers, groupKey(group))
}

// addUserEdges says what a user who is to be present needs and provides.
func addUserEdges(c *modules.Checked, it *userItem) {
	s := &it.Spec
	if s.Group != "" {
		c.Needs = []string{groupKey(s.Group)}
	} else if !it.Waits("group") {
		c.Provides = []string{groupKey(s.Name)}
	}
	if filepath.IsAbs(s.Shell) {
		c.Prefers = append(c.Prefers, fileplan.Key(s.Shell))
	}
	if tool.IsTrue(s.Linger) {
		c.Prefers = append(c.Prefers, "package:libpam-systemd", "package:dbus", "package:dbus-user-session")
	}
	home := cmp.Or(s.Home, "/home/"+s.Name)
	if s.makesHome() && !it.Waits("home") && home != "/" {
		c.Provides = append(c.Provides, fileplan.Key(home))
		c.Prefers = append(c.Prefers, fileplan.Key(filepath.Dir(home)))
	}
}

func (k userKind) apply(ctx context.Context, b userBatch) []modules.Result {
	return applyInTurn(ctx, b, func(ctx context.Context, it *userItem) error {
		if err := runCalls(ctx, k.system, it.Step.Calls); err != nil {
			return err
		}
		if it.Step.SetsPassword {
			if err := setPassword(ctx, k.system, it.Spec.Name, it.Spec.wantedHash()); err != nil {
				return err
			}
		}
		if !it.Step.StartsManager {
			return nil
		}
		return startManager(ctx, k.system.View(b.Env), it.Spec.Name)
	})
}

package accounts

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

type userSpec struct {
	Name            string        `json:"name"`
	State           modules.State `json:"state,omitempty"`
	UID             *int          `json:"uid,omitzero"`
	Group           string        `json:"group,omitempty"`
	Groups          tool.List     `json:"groups,omitempty"`
	ExclusiveGroups bool          `json:"exclusive_groups,omitzero"`
	Home            string        `json:"home,omitempty"`
	CreateHome      *bool         `json:"create_home,omitzero"`
	Shell           string        `json:"shell,omitempty"`
	Comment         *string       `json:"comment,omitzero"`
	System          bool          `json:"system,omitzero"`
	PasswordHash    string        `json:"password_hash,omitempty"`
	RemoveHome      bool          `json:"remove_home,omitzero"`
}

// makesHome reports whether a new user gets a home folder.
func (s *userSpec) makesHome() bool {
	if s.CreateHome != nil {
		return *s.CreateHome
	}
	return s.Home != "/nonexistent" && (!s.System || s.Home != "")
}

type (
	userItem  = modules.Item[userSpec, step]
	userBatch = modules.Batch[userSpec, step]
)

// User is the user kind.
func User() modules.Kind {
	return modules.Define(modules.Definition[userSpec, step]{
		Info: modules.Info{Name: "user", Schema: schemas.Of("user"), Prune: modules.PruneDeletes}, Check: checkUser, Plan: planUsers, Export: exportUsers,
		Apply: func(ctx context.Context, b userBatch) []modules.Result {
			return applyEach(ctx, b, func(s *userSpec) string { return s.Name + ":" + s.PasswordHash + "\n" })
		},
	})
}

// maxField keeps a user within what the tools take: 32 KiB for a whole entry, and 8 KiB for a line of chpasswd.
const maxField = 8000

func checkUser(it *userItem) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Object: "user:" + s.Name, Absent: s.State.Absent(), Surveys: "group:" + s.Name}
	CheckName(&c, "name", s.Name)
	for _, field := range [][2]string{{"home", s.Home}, {"shell", s.Shell}, {"comment", *cmp.Or(s.Comment, new(""))}, {"password_hash", s.PasswordHash}} {
		if strings.Contains(field[1], ":") || !tool.OneLine(field[1]) {
			c.Refuse(field[0], "%s cannot hold a colon or a line break, which end a field of the user database", field[0])
		}
		if len(field[1]) > maxField {
			c.Refuse(field[0], "%s has %d bytes, and a field of the user database takes up to %d", field[0], len(field[1]), maxField)
		}
	}
	if s.PasswordHash != "" && !strings.ContainsAny(s.PasswordHash[:1], "$!*") && len(c.Problems) == 0 {
		c.Refuse("password_hash", "password_hash takes a hash, not the password; make one with `openssl passwd -6`, or write `!` for none")
	}
	for i, group := range append([]string{cmp.Or(s.Group, s.Name)}, s.Groups...) {
		if group == "" || strings.ContainsAny(group, ":,") || strings.ContainsAny(group[:1], "+-") || !tool.OneLine(group) {
			c.Refuse([]string{"group", "groups"}[min(i, 1)], "%q is not the name of a group; several go in a list", group)
		}
		// Two users may each be in the other's own group, so these give way.
		if c.Prefers = append(c.Prefers, "group:"+group); i == 0 && s.Group != "" && !c.Absent {
			c.Needs = []string{"group:" + group}
		}
	}
	if s.Shell != "" && s.Shell[0] != '/' {
		c.Refuse("shell", "the shell must be an absolute path")
	} else if s.Shell != "" && !c.Absent {
		c.Prefers = append(c.Prefers, fileplan.Key(s.Shell))
	}
	if c.Absent {
		return c
	}
	if s.Group == "" && !it.Waits("group") {
		c.Provides = []string{"group:" + s.Name}
	}
	if home := cmp.Or(s.Home, "/home/"+s.Name); s.makesHome() && !it.Waits("home") && home != "/" {
		c.Provides, c.Prefers = append(c.Provides, fileplan.Key(home)), append(c.Prefers, fileplan.Key(filepath.Dir(home)))
	}
	return c
}

func exportUsers(ctx context.Context, env modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	p := fileplan.New(env)
	names, err := ExportNames(ctx, p, "user", request)
	groups, groupsErr := memberships(ctx, p.Accounts)
	hashes, hashesErr := account.Passwords()
	unreadable := errors.Is(hashesErr, fs.ErrPermission)
	if unreadable {
		hashesErr = nil
	}
	if err := errors.Join(err, groupsErr, hashesErr); err != nil {
		return nil, err
	}
	for _, name := range names {
		u, err := p.Accounts.User(ctx, name)
		if err != nil {
			return nil, err
		}
		s := userSpec{Name: u.Name, UID: &u.UID, Group: p.Accounts.Name(ctx, "group", u.GID), Groups: slices.Compact(groups[u.Name]), Shell: u.Shell}
		if filepath.IsAbs(u.Home) {
			s.Home = u.Home
		}
		if u.Comment != "" {
			s.Comment = &u.Comment
		}
		out := modules.Exported{ID: u.Name, Object: "user:" + u.Name, Private: []string{"password_hash"}}
		if strings.Trim(hashes[u.Name], "!*") != "" {
			s.PasswordHash = hashes[u.Name]
		} else if unreadable {
			out.Note = "Only root can read /etc/shadow, so `password_hash` is left out."
		}
		out.Spec = modules.JSON(s)
		all = append(all, out)
	}
	return all, nil
}

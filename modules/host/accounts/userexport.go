package accounts

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

func (k userKind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	names, err := ExportNames(ctx, view, "user", request.Names)
	if err != nil {
		return nil, err
	}
	memberships, err := readMemberships(ctx, view)
	if err != nil {
		return nil, err
	}
	hashes, err := view.Accounts.Passwords()
	hashesHidden := errors.Is(err, fs.ErrPermission)
	if err != nil && !hashesHidden {
		return nil, err
	}
	ages, err := readAgeing(k.system)
	if err != nil && !hashesHidden {
		return nil, err
	}
	return tool.ExportEach(request, names, func(name string) (modules.Exported, error) {
		user, err := view.Accounts.User(ctx, name)
		if err != nil {
			return modules.Exported{}, err
		}
		s := describeUser(ctx, view, user)
		s.Groups = slices.Compact(memberships[user.Name])
		if isRealHash(hashes[user.Name]) {
			s.PasswordHash = hashes[user.Name]
		}
		if isLocked(s.PasswordHash) {
			s.Locked = new(true)
		}
		s.ageingSpec = cmp.Or(ages[user.Name], noAgeing()).spec()
		if lingers(k.system, user.Name) {
			s.Linger = new(true)
		}
		exported := modules.Exported{
			ID:      user.Name,
			Object:  userKey(user.Name),
			Spec:    modules.JSON(s),
			Private: []string{"password_hash"},
		}
		if hashesHidden {
			exported.Note = "Only root can read /etc/shadow, so `password_hash` is left out."
		}
		return exported, nil
	})
}

// describeUser gives the spec of what /etc/passwd says.
func describeUser(ctx context.Context, view *tool.View, user *account.User) userSpec {
	s := userSpec{
		Name:  user.Name,
		UID:   &user.UID,
		Group: view.Accounts.Name(ctx, "group", user.GID),
		Shell: user.Shell,
	}
	if filepath.IsAbs(user.Home) {
		s.Home = user.Home
	}
	if user.Comment != "" {
		s.Comment = &user.Comment
	}
	return s
}

// isRealHash tells a hash from the marks that stand for no password.
func isRealHash(hash string) bool {
	return strings.Trim(hash, "!*") != ""
}

package authorizedkey

import (
	"context"
	"path/filepath"
	"strconv"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// keyFile is where in a home the keys are.
const keyFile = ".ssh/authorized_keys"

// owner is the user whose keys are meant.
type owner struct {
	home string
	// group is the name or the number of the primary group.
	group string
}

func (o *owner) keyFile() string { return filepath.Join("/", o.home, keyFile) }

// findOwner finds a user as pending work would leave them. It is nil if there is none.
func findOwner(ctx context.Context, view *tool.View, name string) (*owner, error) {
	planned, gone, err := accounts.PendingUser(view, name)
	if err != nil || gone {
		return nil, err
	}
	if planned != nil {
		return &owner{home: planned.Home, group: planned.Group}, nil
	}
	user, err := view.Accounts.User(ctx, name)
	if err != nil || user == nil {
		return nil, err
	}
	group := strconv.Itoa(user.GID)
	if view.Accounts.IsLocal("user", name) {
		group = view.Accounts.Name(ctx, "group", user.GID)
	}
	return &owner{home: user.Home, group: group}, nil
}

// readKeyFile is empty if there is no file.
func readKeyFile(ctx context.Context, files *fileplan.Draft, place *hostfs.Place) (string, error) {
	if place.Node == nil {
		return "", nil
	}
	if place.Node.Type != hostfs.File || place.Node.Content.Size > tool.MaxFileSize {
		return "", modules.Fail("user", "%s is not a file of up to 64 MiB", place.Path)
	}
	// What a user's link leads to is not read on that user's behalf either.
	if err := place.CheckWritable(); err != nil {
		return "", modules.Fail("user", "%v", err)
	}
	return tool.Read(ctx, files, place)
}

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

// Owner is a user whose ~/.ssh is meant.
type Owner struct {
	name string
	home string
	// group is the name or the number of the primary group.
	group string
}

// Path gives that of a file in the home.
func (o *Owner) Path(file string) string { return filepath.Join("/", o.home, file) }

// Access is that of something that is the user's.
func (o *Owner) Access(mode string) fileplan.Access {
	return fileplan.Access{Mode: mode, Owner: o.name, Group: o.group}
}

// FindOwner finds a user as pending work would leave them. It is nil if there is none.
func FindOwner(ctx context.Context, view *tool.View, name string) (*Owner, error) {
	planned, gone, err := accounts.PendingUser(view, name)
	if err != nil || gone {
		return nil, err
	}
	if planned != nil {
		return &Owner{name: name, home: planned.Home, group: planned.Group}, nil
	}
	user, err := view.Accounts.User(ctx, name)
	if err != nil || user == nil {
		return nil, err
	}
	group := strconv.Itoa(user.GID)
	if view.Accounts.IsLocal("user", name) {
		group = view.Accounts.Name(ctx, "group", user.GID)
	}
	return &Owner{name: name, home: user.Home, group: group}, nil
}

// PlanFolder plans ~/.ssh if it is missing, and updates the place of a file in it. It makes no other folder.
func (o *Owner) PlanFolder(ctx context.Context, view *tool.View, files *fileplan.Draft, file *hostfs.Place) error {
	if len(file.Missing) == 0 {
		return nil
	}
	dir, err := view.FindForWrite("user", o.Path(".ssh"))
	switch {
	case err != nil:
		return err
	case dir.Node != nil:
		// The file is a link into a folder that does not exist.
		return lacksFolder(filepath.Dir(file.Path))
	case len(dir.Missing) > 0:
		return lacksFolder(filepath.Dir(dir.Path))
	}
	if err := files.Dir(ctx, dir, o.Access("0700"), 0o700); err != nil {
		return err
	}
	file.Missing = nil
	file.Parent = dir.Node
	return nil
}

func lacksFolder(path string) error {
	return modules.Lacks("user", fileplan.Key(path), "the directory "+path)
}

// ReadKeyFile reads a file that may be a user's. It is empty if there is none. A failure points at field.
func ReadKeyFile(ctx context.Context, files *fileplan.Draft, field string, place *hostfs.Place) (string, error) {
	if place.Node == nil {
		return "", nil
	}
	if place.Node.Type != hostfs.File || place.Node.Content.Size > tool.MaxFileSize {
		return "", modules.Fail(field, "%s is not a file of up to 64 MiB", place.Path)
	}
	// What a user's link leads to is not read on that user's behalf either.
	if err := place.CheckWritable(); err != nil {
		return "", modules.Fail(field, "%v", err)
	}
	return tool.Read(ctx, files, place)
}

package tool

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// View is the system as pending work would leave it. It remembers what it has read, so it serves one call of a kind.
// It is safe for concurrent use.
type View struct {
	System   *System
	Planner  *fileplan.Planner
	Pending  *modules.Pending
	Accounts Accounts
}

// View starts to read the system through the pending work of env.
func (s *System) View(env modules.Env) *View {
	planner := fileplan.New(env)
	return &View{
		System:   s,
		Planner:  planner,
		Pending:  env.Pending,
		Accounts: s.OpenAccounts(planner, env.Pending),
	}
}

// Find gives the place that a path leads to. Its Node is nil if nothing is there. A failure points at field.
func (v *View) Find(field, path string) (*hostfs.Place, error) {
	return v.Planner.Locate(field, v.System.Path(path), true, true)
}

// FindNoFollow is Find, except that a link at the path is the thing that is found.
func (v *View) FindNoFollow(field, path string) (*hostfs.Place, error) {
	return v.Planner.Locate(field, v.System.Path(path), false, true)
}

// FindForWrite is Find for something that is to be made, so it fails if the path leads through a file.
func (v *View) FindForWrite(field, path string) (*hostfs.Place, error) {
	return v.Planner.Locate(field, v.System.Path(path), true, false)
}

// IsPending reports whether pending work changes a path.
func (v *View) IsPending(path string) bool {
	_, pending := v.Pending.Get(fileplan.Key(v.System.Path(path)))
	return pending
}

// HasPendingIn reports whether pending work changes an entry of a folder.
func (v *View) HasPendingIn(dir string) bool {
	return len(v.Pending.Children(fileplan.Key(v.System.Path(dir)+"/"))) > 0
}

// Children visits what a folder holds, in order. Anything but a folder holds nothing.
func (v *View) Children(dir *hostfs.Place, visit func(name string, child *hostfs.Place) error) error {
	return v.Inspect(func(files *fileplan.Draft) error {
		return files.Children(dir, visit)
	})
}

// Text reads one of the system's files. It is empty if there is no such file, or if its content is still to come.
func (v *View) Text(ctx context.Context, path string) (string, error) {
	place, err := v.Find("name", path)
	if err != nil || !IsKnown(place.Node) {
		return "", err
	}
	var text string
	err = v.Inspect(func(files *fileplan.Draft) (err error) {
		text, err = Read(ctx, files, place)
		return err
	})
	return text, err
}

// Inspect lends a draft to a function that only reads.
func (v *View) Inspect(read func(files *fileplan.Draft) error) error {
	_, err := v.Planner.Draft(&fileplan.Step{}, read)
	return err
}

// Read gives the text at a place that holds something. Like System.ReadFile, it takes only a small regular file.
func Read(ctx context.Context, files *fileplan.Draft, place *hostfs.Place) (string, error) {
	if place.Node.Type != hostfs.File || place.Node.Content.Size > MaxFileSize {
		return "", notSmallFile(place.Path)
	}
	data, err := files.Opener.ReadAll(ctx, place.Node.Content)
	return string(data), err
}

// Is reports whether there is a node, and it has a type.
func Is(node *hostfs.Node, want hostfs.Type) bool {
	return node != nil && node.Type == want
}

// IsKnown reports whether a node is a file whose content a plan can read.
func IsKnown(node *hostfs.Node) bool {
	return Is(node, hostfs.File) && !node.Content.Unknown && node.Content.URL == ""
}

package fileplan

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// File is what is wanted of a regular file.
type File struct {
	// Content is nil if it is not managed.
	Content *content.Content
	Access
	// Secret is set if the content holds one.
	Secret bool
	// Source is the file that this is a copy of, if it is one.
	Source *hostfs.Place
	// FolderDecides is set if the declared mode of a folder above says who may read the copy.
	FolderDecides bool
}

// DefaultMode is that of a file whose mode is not declared.
func (f File) DefaultMode(old *hostfs.Node) uint32 {
	mode := uint32(0o644)
	if old != nil {
		mode = old.Mode
	} else if f.Secret {
		mode = 0o600
	}
	if f.Source == nil {
		return mode
	}
	source := f.Source.Node
	wouldExpose := source.Private() && !old.Private()
	if old == nil || wouldExpose {
		// The group and others get no more than the source gives them.
		mode &= source.Mode | 0o7700
	}
	if source.Mode&0o100 == 0 {
		mode &^= 0o111
	} else if mode&0o100 == 0 {
		// Whoever may read the copy of a program may run it.
		mode |= (mode & 0o444) >> 2
	}
	return mode
}

// File plans a regular file at a place whose folder exists or is planned.
func (d *Draft) File(ctx context.Context, place *hostfs.Place, want File) error {
	old := place.Node
	if old == nil && !want.Secret {
		want.Secret = d.exposesSource(place, want)
	}
	mode := want.DefaultMode(old)
	node, err := d.start(place, hostfs.File, mode)
	if err != nil {
		return err
	}
	node.Mode = mode
	node.Torn = false
	granted, err := d.grant(ctx, place, node, want.Access)
	if err != nil {
		return err
	}
	write, err := d.mustWrite(ctx, place, node, want.Content)
	if err != nil {
		return err
	}
	publicByDefault := !filemode.Of(want.Mode).SaysWhoReads() && !node.Private()
	exposes := write && publicByDefault && (want.Secret || d.exposesSource(place, want))
	if exposes && node.Unsure {
		d.Defer("an install script decides who may read it")
		return nil
	}
	if exposes {
		return modules.Exposure("everyone can read " + place.Path)
	}
	switch {
	case write && want.Content != nil:
		node.Content = want.Content
	case old == nil:
		node.Content = content.Of(nil)
	}

	before := len(d.plan.Changes)
	if old == nil {
		d.showNew(place.Path, node, want.Access)
	}
	d.show(place.Path, granted...)
	// The content of a new file is shown only if that is the resource's own.
	isOwn := place.Path == d.Root && want.Content != nil
	if write && (old != nil || isOwn) {
		if err := d.showContent(ctx, place.Path, old, node, want); err != nil {
			return err
		}
	}
	if len(d.plan.Changes) == before {
		return nil
	}
	if write && d.env.Digests {
		if err := d.addDigest(ctx, place, node, want.Source); err != nil {
			return err
		}
	}
	return d.do(place, node, write)
}

// Preview keeps what a field would have written at a path, to be shown if the plan is deferred.
// It is as private as the file is now, or is declared to be.
func (d *Draft) Preview(field, path string, access Access, text string) {
	change := modules.ContentChange(field, nil, modules.BodyOf([]byte(text)))
	declared := &hostfs.Node{Mode: filemode.Of(access.Mode).ForFile(0o644)}
	place, err := d.View.Resolve(path, true)
	change.Private = err != nil || place.Node.Private() || d.IsPrivate(place.Path, declared)
	d.plan.Preview = append(d.plan.Preview, change)
}

// exposesSource reports whether a copy would lack the folder that alone keeps others from its source.
func (d *Draft) exposesSource(place *hostfs.Place, want File) bool {
	return !want.FolderDecides && d.IsShieldedSource(want.Source) && !d.shielded(place.Path)
}

// mustWrite reports whether a file needs new bytes to become node, and not just another mode or owner.
func (d *Draft) mustWrite(ctx context.Context, place *hostfs.Place, node *hostfs.Node, wanted *content.Content) (bool, error) {
	old := place.Node
	if old == nil || old.Torn {
		return true, nil
	}
	if wanted == nil {
		return false, nil
	}
	same, err := d.Opener.Equal(ctx, old.Content, wanted)
	if err != nil {
		return false, err
	}
	// An entry of a tree gets a file of its own, since a new mode would also be that of its other names.
	sharesAccess := old.InodeKey() != "" && place.Path != d.Root && !sameAccess(old, node)
	return !same || sharesAccess, nil
}

// addDigest gives the last change the checksums of the old and the new content, for a saved plan. Private content gets none.
func (d *Draft) addDigest(ctx context.Context, place *hostfs.Place, node *hostfs.Node, source *hostfs.Place) error {
	if node.Content.Unknown || d.isPrivateChange(place.Path, place.Node, node, source) {
		return nil
	}
	last := &d.plan.Changes[len(d.plan.Changes)-1]
	for _, side := range []*hostfs.Node{place.Node, node} {
		if side == nil || side.Content.Unknown {
			continue
		}
		sum, err := d.Opener.Sum(ctx, side.Content)
		if err != nil {
			return err
		}
		last.Digest += sum
	}
	return nil
}

// isPrivateChange reports whether others cannot read either side of a change to a file, or its source.
func (d *Draft) isPrivateChange(path string, old, node *hostfs.Node, source *hostfs.Place) bool {
	if old.Private() || d.IsPrivate(path, node) {
		return true
	}
	return source != nil && d.IsPrivate(source.Path, source.Node)
}

func (d *Draft) showContent(ctx context.Context, path string, old, node *hostfs.Node, want File) error {
	from, err := d.Body(ctx, old)
	if err != nil {
		return err
	}
	to, err := d.Body(ctx, node)
	if err != nil {
		return err
	}
	change := modules.ContentChange("content", from, to)
	change.Private = d.isPrivateChange(path, old, node, want.Source)
	if want.Source != nil && path != d.Root {
		change.CopyOf = Key(want.Source.Path)
	}
	if old != nil && old.Torn {
		d.Note("an earlier write in place was cut short, so the copy that it kept is used")
	}
	d.show(path, change)
	return nil
}

// Body reads as much of a file as a report shows. A plan downloads nothing just to show it.
func (d *Draft) Body(ctx context.Context, node *hostfs.Node) (*modules.Body, error) {
	if node == nil {
		return nil, nil
	}
	c := node.Content
	isUnread := c.Archive != nil && !c.Shipped
	switch {
	case c.Unknown:
		return &modules.Body{Label: modules.KnownAfterApply}, nil
	case c.URL != "":
		return &modules.Body{Label: "sha256 " + c.SHA256}, nil
	case isUnread || c.Size > modules.MaxDiffBytes:
		return &modules.Body{Size: c.Size}, nil
	}
	data, err := d.Opener.ReadAll(ctx, node.Content)
	return modules.BodyOf(data), err
}

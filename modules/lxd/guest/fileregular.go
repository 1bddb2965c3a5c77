package guest

import (
	"cmp"
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// wantedFile is a regular file that a spec asks for.
type wantedFile struct {
	path string
	// old is what is there now, if anything.
	old *hostfs.Node
	// data is nil if the content is not managed.
	data *content.Content
	// source is the host's file that it copies, if any.
	source *hostfs.Place
}

func (d *fileDraft) planRegular(ctx context.Context, file wantedFile) error {
	node, err := d.wantedNode(file.path, file.old, hostfs.File, 0)
	if node == nil {
		return err
	}
	secret, err := d.holdsSecret(ctx, file)
	if err != nil {
		return err
	}
	declared := filemode.Of(d.spec.Mode)
	node.Mode = declared.ForFile(fileplan.File{Secret: secret, Source: file.source}.DefaultMode(file.old))
	op := fileOp{Path: file.path, Old: file.old, New: node}
	changes := accessChanges(file.old, node)

	current, differs, err := d.compare(ctx, file)
	if err != nil {
		return err
	}
	if !differs {
		if changes != nil {
			d.add(op, changes...)
		}
		return nil
	}
	if secret && !declared.SaysWhoReads() && !node.Private() {
		return modules.Exposure("everyone in " + d.spec.Instance + " can read " + file.path)
	}
	node.Content = cmp.Or(file.data, content.Of(nil))
	op.Inherits = file.old != nil && d.instance.PowerState() == project.Running
	change, err := d.contentChange(ctx, file, current, node)
	if err != nil {
		return err
	}
	if file.old == nil && file.path != d.root { // a new file of a tree takes one line
		d.add(op, modules.Change{To: new("file, " + fileplan.ModeText(node.Mode)), CopyOf: change.CopyOf, Digest: change.Digest})
		return nil
	}
	d.add(op, append(changes, change)...)
	return nil
}

// holdsSecret reports whether others must not read a file. That includes the copy of a source which only a closed
// folder protects, unless the copy is in one too.
func (d *fileDraft) holdsSecret(ctx context.Context, file wantedFile) (bool, error) {
	if d.client.Resource.Secret {
		return true, nil
	}
	if !d.host.IsShieldedSource(file.source) {
		return false, nil
	}
	closed, err := d.inClosedFolder(ctx, file.path)
	return !closed, err
}

// compare reports whether a file must be written, and gives its current content where there are two to compare.
func (d *fileDraft) compare(ctx context.Context, file wantedFile) (current *content.Content, differs bool, err error) {
	if file.old == nil {
		return nil, true, nil
	}
	if file.data == nil {
		return nil, false, nil
	}
	// A large file of another size need not be read, unless its digest is wanted.
	isLargeAndLive := file.old.Content == nil && file.old.Size > modules.MaxDiffBytes
	otherSize := file.data.Size >= 0 && file.data.Size != file.old.Size
	if isLargeAndLive && otherSize && !d.client.Env().Digests {
		return &content.Content{File: file.path, Size: file.old.Size}, true, nil
	}
	current, err = d.load(ctx, file.path, file.old)
	if err != nil {
		return nil, false, err
	}
	same, err := d.opener.Equal(ctx, current, file.data)
	return current, !same, err
}

// contentChange describes the writing of a node's content. The current content is nil for a new file.
func (d *fileDraft) contentChange(ctx context.Context, file wantedFile, current *content.Content, node *hostfs.Node) (modules.Change, error) {
	var from *modules.Body
	var err error
	if current != nil {
		from, err = d.host.Body(ctx, &hostfs.Node{Content: current})
		if err != nil {
			return modules.Change{}, err
		}
	}
	to, err := d.host.Body(ctx, node)
	if err != nil {
		return modules.Change{}, err
	}
	closed, err := d.inClosedFolder(ctx, file.path)
	if err != nil {
		return modules.Change{}, err
	}
	change := modules.ContentChange("content", from, to)
	change.Private = closed || file.old.Private() || node.Private()
	if file.source != nil {
		change.Private = change.Private || d.host.IsPrivate(file.source.Path, file.source.Node)
		change.CopyOf = fileplan.Key(file.source.Path)
	}
	if d.client.Env().Digests && !change.Private {
		change.Digest, err = d.digest(ctx, current, node.Content)
	}
	return change, err
}

// digest joins the checksums of those contents that are there and known.
func (d *fileDraft) digest(ctx context.Context, sides ...*content.Content) (string, error) {
	digest := ""
	for _, side := range sides {
		if side == nil || side.Unknown {
			continue
		}
		sum, err := d.opener.Sum(ctx, side)
		if err != nil {
			return "", err
		}
		digest += sum
	}
	return digest, nil
}

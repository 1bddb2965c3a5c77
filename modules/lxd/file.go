package lxd

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

type fileSpec struct {
	inside
	fileplan.Origin
	Path      string        `json:"path"`
	State     modules.State `json:"state,omitempty"`
	Content   *string       `json:"content,omitzero"`
	Mode      string        `json:"mode,omitempty"`
	UID       *int          `json:"uid,omitzero"`
	GID       *int          `json:"gid,omitzero"`
	Parents   bool          `json:"parents,omitzero"`
	Overwrite *bool         `json:"overwrite,omitzero"`
}

func fileKind() kind[fileSpec, []fileOp] {
	return kind[fileSpec, []fileOp]{name: "lxd.file", prune: modules.PruneDeletes, check: checkFile, plan: planFile, apply: applyFile, export: exportFiles}
}

func checkFile(at site, spec *fileSpec) modules.Checked {
	c := modules.Checked{Object: at.fileKey(spec.Instance, spec.Path), Absent: spec.State.Absent()}
	if spec.check(at, &c, false); c.Absent && path.Clean(spec.Path) == "/" {
		c.Refuse("path", "the path is /, which is never removed")
	}
	if failure := checkPath("path", spec.Path); failure != nil {
		c.Problems = append(c.Problems, *failure)
	}
	if !c.Absent {
		spec.Check(at.Resource, &c)
		if spec.Source != "" && !spec.IsURL() {
			c.Tree, c.Needs = true, append(c.Needs, fileplan.Key(spec.Source+"/"))
		}
	}
	return c
}

// fileDraft is the plan of one file or tree while it is being made.
type fileDraft struct {
	*guest
	spec *fileSpec
	// host reads the source.
	host *fileplan.Draft
	root string
	ops  *[]fileOp
	plan modules.Plan
}

func planFile(ctx context.Context, at site, spec *fileSpec, ops *[]fileOp) (modules.Plan, error) {
	instance, err := spec.locate(ctx, at, spec.State.Absent())
	if instance == nil {
		return modules.Plan{}, err
	}
	d := &fileDraft{guest: at.guest(instance), spec: spec, ops: ops}
	defer d.close()
	if d.unreadable() || instance.New && spec.State.Absent() {
		return instance.awaited(), nil
	}
	deferred, err := at.host.Draft(&fileplan.Step{}, func(host *fileplan.Draft) error {
		d.host = host
		if err := d.draft(ctx); err != nil {
			return err
		}
		return d.vet(ctx)
	})
	if deferred.Action == modules.Deferred {
		return deferred, nil
	}
	// An instance may well write to its own files as it starts.
	d.plan.Provisional = instance.New || instance.Starts
	return d.plan, err
}

func (d *fileDraft) draft(ctx context.Context) error {
	spec := d.spec
	s, err := d.resolve(ctx, spec.Path, !spec.State.Absent())
	if d.root = s.path; err == nil {
		err = s.trusted("path")
	}
	switch {
	case err != nil:
		return err
	case spec.State.Absent():
		return d.remove(ctx, s)
	case s.blocker != "":
		return modules.Fail("path", "%s in %s is no directory", s.blocker, spec.Instance)
	case s.missing != nil && !spec.Parents && !d.instance.New:
		failure := modules.Lacks("path", d.fileKey(spec.Instance, path.Dir(s.path)), "the directory "+path.Dir(s.path)+" in "+spec.Instance)
		failure.Message += "; `parents: true` makes it"
		if d.instance.Starts {
			d.plan = d.instance.awaited()
			return nil
		}
		return failure
	case spec.Parents && !d.instance.New:
		for _, dir := range s.missing {
			d.do(dir, nil, &hostfs.Node{Type: hostfs.Dir, Mode: 0o755}, modules.Added("", "directory, 0755"))
			(*d.ops)[len(*d.ops)-1].Parent = true
		}
	}
	var data *content.Content
	var source *hostfs.Place
	switch {
	case spec.Content != nil:
		data = content.Of([]byte(*spec.Content))
	case d.Waits("content"):
		data = &content.Content{Unknown: true}
	case spec.Source != "" || d.Waits("source"):
		if tree, err := d.host.Existing("source", spec.Source, hostfs.Dir); !spec.IsURL() && spec.Source != "" && spec.SHA256 == "" && err == nil {
			return d.copy(ctx, tree, s.path, s.node)
		}
		if data, source, err = d.host.Content(ctx, d.Resource, spec.Origin); err != nil {
			return err
		}
	}
	return d.file(ctx, s.path, s.node, data, source)
}

// do adds an operation, and the changes that describe it.
func (d *fileDraft) do(name string, old, node *hostfs.Node, changes ...modules.Change) {
	key := d.fileKey(d.spec.Instance, name)
	for _, change := range changes {
		if change.Object = key; name != d.root {
			shown := name
			if rest, below := strings.CutPrefix(name, strings.TrimSuffix(d.root, "/")+"/"); below {
				shown = "./" + rest
			}
			change.Path = strings.TrimSpace(shown + " " + change.Path)
		}
		d.plan.Changes = append(d.plan.Changes, change)
	}
	planned := modules.Effect{Key: key, Gone: node == nil}
	if node != nil {
		planned.Value = lossless.JSON(node)
	}
	*d.ops, d.plan.Effects = append(*d.ops, fileOp{Path: name, Old: old, New: node}), append(d.plan.Effects, planned)
	switch {
	case name == d.root && node == nil:
		d.plan.Action = modules.Delete
	case name == d.root && old == nil:
		d.plan.Action = modules.Create
	default:
		d.plan.Action = cmp.Or(d.plan.Action, modules.Update)
	}
}

// start gives the node that is wanted in place of old, with the declared owner. It is nil if old is to be left alone.
func (d *fileDraft) start(name string, old *hostfs.Node, kind hostfs.Type, mode uint32) (*hostfs.Node, error) {
	node := &hostfs.Node{Type: kind, Mode: mode}
	switch {
	case old != nil && d.spec.Overwrite != nil && !*d.spec.Overwrite && (kind != hostfs.Dir || old.Type == kind):
		return nil, nil
	case old != nil && old.Type != kind:
		return nil, modules.Fail("path", "%s in %s is a %s, not a %s; if it is not needed, %s", name, d.spec.Instance, old.Type, kind, removal(name))
	case old != nil:
		node.Mode, node.UID, node.GID = old.Mode, old.UID, old.GID
	}
	if kind != hostfs.Link { // SFTP would follow it
		node.UID, node.GID = *cmp.Or(d.spec.UID, &node.UID), *cmp.Or(d.spec.GID, &node.GID)
	}
	return node, nil
}

func accessChanges(old, node *hostfs.Node) []modules.Change {
	fields := func(n *hostfs.Node) keys {
		if n == nil {
			return nil
		}
		return keys{"mode": fileplan.ModeText(n.Mode), "uid": strconv.Itoa(n.UID), "gid": strconv.Itoa(n.GID)}
	}
	return keyDifferences("", fields(old), fields(node))
}

// file plans a regular file. Its data is nil if that is not managed, and source is the host's file that it copies, if any.
func (d *fileDraft) file(ctx context.Context, name string, old *hostfs.Node, data *content.Content, source *hostfs.Place) error {
	node, err := d.start(name, old, hostfs.File, 0)
	if node == nil {
		return err
	}
	secret := d.Secret
	if !secret && d.host.IsShieldedSource(source) {
		enclosed, err := d.enclosed(ctx, name)
		if err != nil {
			return err
		}
		secret = !enclosed
	}
	node.Mode = fileplan.File{Secret: secret, Source: source}.DefaultMode(old)
	if mode, err := strconv.ParseUint(d.spec.Mode, 8, 32); err == nil {
		node.Mode = uint32(mode)
	}
	changes := accessChanges(old, node)
	var from *modules.Body
	var now *content.Content
	write := old == nil
	if old != nil && data != nil {
		now = &content.Content{File: name, Size: old.Size}
		// A large file of another size need not be read.
		if write = !d.env.Digests && old.Content == nil && old.Size > modules.MaxDiffBytes && data.Size >= 0 && data.Size != old.Size; !write {
			if now, err = d.load(ctx, name, old); err != nil {
				return err
			}
			same, err := d.opener.Equal(ctx, now, data)
			if write = !same; err != nil {
				return err
			}
		}
		if from, err = d.host.Body(ctx, &hostfs.Node{Content: now}); err != nil {
			return err
		}
	}
	if write && secret && d.spec.Mode == "" && !node.Private() {
		return modules.Exposure("everyone in " + d.spec.Instance + " can read " + name)
	}
	if write {
		node.Content = cmp.Or(data, content.Of(nil))
		to, err := d.host.Body(ctx, node)
		if err != nil {
			return err
		}
		enclosed, err := d.enclosed(ctx, name)
		if err != nil {
			return err
		}
		change := modules.ContentChange("content", from, to)
		change.Private = enclosed || old.Private() || node.Private()
		if source != nil {
			change.Private = change.Private || d.host.IsPrivate(source.Path, source.Node)
			change.CopyOf = fileplan.Key(source.Path)
		}
		for _, side := range []*content.Content{now, node.Content} {
			if d.env.Digests && !change.Private && side != nil && !side.Unknown {
				sum, err := d.opener.Sum(ctx, side)
				if change.Digest += sum; err != nil {
					return err
				}
			}
		}
		if changes = append(changes, change); old == nil && name != d.root {
			changes = []modules.Change{{To: new("file, " + fileplan.ModeText(node.Mode)), CopyOf: change.CopyOf, Digest: change.Digest}}
		}
	}
	if changes != nil {
		d.do(name, old, node, changes...)
	}
	return nil
}

package guest

import (
	"cmp"
	"context"
	"path"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lxd/instance"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type fileSpec struct {
	instance.Ref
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

// FileKind makes lxd.file.
func FileKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[fileSpec, []fileOp]{
		Info:   modules.Info{Name: "lxd.file", Prune: modules.PruneDeletes},
		Check:  checkFile,
		Plan:   planFile,
		Apply:  applyFile,
		Export: exportFiles,
	}.Define(schemas)
}

// keepsExisting reports whether a spec says `overwrite: false`.
func keepsExisting(overwrite *bool) bool { return overwrite != nil && !*overwrite }

// hasHostSource reports whether the source is a file or a folder of this host.
func (s *fileSpec) hasHostSource() bool { return s.Source != "" && !s.IsURL() }

func checkFile(client project.Client, spec *fileSpec) modules.Checked {
	checked := modules.Checked{Object: client.FileKey(spec.Instance, spec.Path), Absent: spec.State.Absent()}
	spec.NeedInstance(client, &checked)
	if checked.Absent && path.Clean(spec.Path) == "/" {
		checked.Refuse("path", "the path is /, which is never removed")
	}
	if err := validatePath(spec.Path); err != nil {
		checked.Problems = append(checked.Problems, *modules.AsFailure(err))
	}
	if checked.Absent {
		return checked
	}
	spec.Check(client.Resource, &checked)
	if spec.hasHostSource() {
		checked.Tree = true
		checked.Needs = append(checked.Needs, fileplan.Key(spec.Source+"/"))
	}
	return checked
}

// fileDraft is the plan of one file or tree while it is being made.
type fileDraft struct {
	*guestFS
	spec *fileSpec
	// host reads the source.
	host *fileplan.Draft
	// root is the real path that the spec's path leads to.
	root string
	ops  []fileOp
	plan modules.Plan
}

func planFile(ctx context.Context, client project.Client, spec *fileSpec, ops *[]fileOp) (modules.Plan, error) {
	target, err := spec.RequireUnlessAbsent(ctx, client, spec.State)
	if target == nil {
		return modules.Plan{Preview: spec.preview(false)}, err
	}
	d := &fileDraft{guestFS: newGuestFS(client, target), spec: spec}
	defer d.close()
	plan, err := d.planAll(ctx)
	*ops = d.ops
	mayBeDeferred := err != nil || plan.Action == modules.Deferred
	if spec.Content != nil && mayBeDeferred {
		plan.Preview = spec.preview(d.mayBePrivate(ctx))
	}
	return plan, err
}

// preview shows the declared content, unless the file is private now or is declared to be.
func (s *fileSpec) preview(isPrivate bool) []modules.Change {
	if s.Content == nil || s.State.Absent() {
		return nil
	}
	declared := &hostfs.Node{Mode: filemode.Of(s.Mode).ForFile(0o644)}
	change := modules.ContentChange("content", nil, modules.BodyOf([]byte(*s.Content)))
	change.Private = isPrivate || declared.Private()
	return []modules.Change{change}
}

// mayBePrivate reports whether others cannot read the spec's path, or whether that cannot be told.
func (d *fileDraft) mayBePrivate(ctx context.Context) bool {
	if d.unreadable() {
		return true
	}
	found, err := d.resolve(ctx, d.spec.Path, true)
	if err != nil {
		return true
	}
	closed, err := d.inClosedFolder(ctx, found.path)
	return err != nil || closed || found.node.Private()
}

func (d *fileDraft) planAll(ctx context.Context) (modules.Plan, error) {
	removesFromImage := d.instance.ToBeCreated && d.spec.State.Absent() // nobody knows yet what that holds
	if d.unreadable() || removesFromImage {
		return instance.Deferral(d.instance), nil
	}
	// The host's draft gets no work. It is deferred if the source is not known yet.
	hostPlan, err := d.client.Host().Draft(&fileplan.Step{}, func(host *fileplan.Draft) error {
		d.host = host
		if err := d.planRoot(ctx); err != nil {
			return err
		}
		return d.validate(ctx)
	})
	if err != nil || hostPlan.Action == modules.Deferred {
		return hostPlan, err
	}
	d.plan.Provisional = d.mayStillChange()
	return d.plan, nil
}

// planRoot plans the spec's own path, with the folders above it.
func (d *fileDraft) planRoot(ctx context.Context) error {
	absent := d.spec.State.Absent()
	root, err := d.resolve(ctx, d.spec.Path, !absent)
	if err != nil {
		return err
	}
	if err := root.requireSafe("path"); err != nil {
		return err
	}
	d.root = root.path
	// The image of an instance that is still to be created may have any folder.
	lacksFolders := len(root.missing) > 0 && !d.instance.ToBeCreated
	switch {
	case absent:
		return d.planRemoval(ctx, root)
	case root.notDir != "":
		return modules.Fail("path", "%s in %s is no directory", root.notDir, d.spec.Instance)
	case lacksFolders && d.spec.Parents:
		d.planParents(root.missing)
	case lacksFolders && d.instance.ToBeStarted:
		d.plan = instance.Deferral(d.instance)
		return nil
	case lacksFolders:
		dir := path.Dir(root.path)
		failure := modules.Lacks("path", d.key(dir), "the directory "+dir+" in "+d.spec.Instance)
		failure.Advise("`parents: true` makes it")
		return failure
	}
	return d.planContent(ctx, root)
}

func (d *fileDraft) planParents(dirs []string) {
	for _, dir := range dirs {
		op := fileOp{Path: dir, New: &hostfs.Node{Type: hostfs.Dir, Mode: 0o755}, Parent: true}
		d.add(op, modules.Added("", "directory, 0755"))
	}
}

// planContent plans the root from whichever field says what it holds.
func (d *fileDraft) planContent(ctx context.Context, root place) error {
	file := wantedFile{path: root.path, old: root.node}
	switch {
	case d.spec.Content != nil:
		file.data = content.Of([]byte(*d.spec.Content))
	case d.client.Resource.Waits("content"):
		file.data = &content.Content{Unknown: true}
	case d.spec.Source != "" || d.client.Resource.Waits("source"):
		tree := d.sourceTree()
		if tree != nil {
			return d.planCopy(ctx, tree, root.path, root.node)
		}
		var err error
		file.data, file.source, err = d.host.Content(ctx, d.client.Resource, d.spec.Origin)
		if err != nil {
			return err
		}
	}
	return d.planRegular(ctx, file)
}

// sourceTree gives the source if it is a folder, and else nil. What is wrong with a source shows when it is read as a file.
func (d *fileDraft) sourceTree() *hostfs.Place {
	if !d.spec.hasHostSource() || d.spec.SHA256 != "" {
		return nil
	}
	tree, err := d.host.Existing("source", d.spec.Source, hostfs.Dir)
	if err != nil {
		return nil
	}
	return tree
}

// add plans an operation, with the changes that describe it.
func (d *fileDraft) add(op fileOp, changes ...modules.Change) {
	key := d.key(op.Path)
	isRoot := op.Path == d.root
	for _, change := range changes {
		change.Object = key
		if !isRoot {
			change.Path = strings.TrimSpace(d.shown(op.Path) + " " + change.Path)
		}
		d.plan.Changes = append(d.plan.Changes, change)
	}
	effect := project.Gone(key)
	if op.New != nil {
		effect = modules.Effect{Key: key, Value: lossless.JSON(op.New)}
	}
	d.plan.Effects = append(d.plan.Effects, effect)
	d.ops = append(d.ops, op)
	switch {
	case isRoot && op.New == nil:
		d.plan.Action = modules.Delete
	case isRoot && op.Old == nil:
		d.plan.Action = modules.Create
	default:
		d.plan.Action = cmp.Or(d.plan.Action, modules.Update)
	}
}

// shown is a path as the plan shows it, which is relative if it is below the root.
func (d *fileDraft) shown(name string) string {
	relative, isBelow := strings.CutPrefix(name, strings.TrimSuffix(d.root, "/")+"/")
	if isBelow {
		return "./" + relative
	}
	return name
}

// wantedNode gives a node of a type in place of old, with the declared owner. It has old's mode if there is one, and
// else newMode. It is nil if old is to be left alone.
func (d *fileDraft) wantedNode(name string, old *hostfs.Node, nodeType hostfs.Type, newMode uint32) (*hostfs.Node, error) {
	node := &hostfs.Node{Type: nodeType, Mode: newMode}
	if old != nil {
		blocksFolder := nodeType == hostfs.Dir && old.Type != hostfs.Dir
		if keepsExisting(d.spec.Overwrite) && !blocksFolder {
			return nil, nil
		}
		if old.Type != nodeType {
			return nil, modules.Fail("path", "%s in %s is a %s, not a %s; if it is not needed, %s",
				name, d.spec.Instance, old.Type, nodeType, removalAdvice(name))
		}
		node.Mode = old.Mode
		node.UID = old.UID
		node.GID = old.GID
	}
	if nodeType == hostfs.Link { // SFTP would give the owner to its target
		return node, nil
	}
	if d.spec.UID != nil {
		node.UID = *d.spec.UID
	}
	if d.spec.GID != nil {
		node.GID = *d.spec.GID
	}
	return node, nil
}

// accessChanges lists the changes of mode and owner. The old node may be nil.
func accessChanges(old, node *hostfs.Node) []modules.Change {
	return project.DiffKeys("", accessFields(old), accessFields(node))
}

func accessFields(node *hostfs.Node) map[string]string {
	if node == nil {
		return nil
	}
	return map[string]string{
		"mode": fileplan.ModeText(node.Mode),
		"uid":  strconv.Itoa(node.UID),
		"gid":  strconv.Itoa(node.GID),
	}
}

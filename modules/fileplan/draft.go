package fileplan

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/acl"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// Step is the work on files of one resource.
type Step struct {
	Ops []hostfs.Op `json:"ops"`
	// Validate is a command that judges each new file, for which "{}" stands.
	Validate []string `json:"validate,omitempty"`
	// DoneBy is the resource whose Ops do this one's work too, and AlsoFor is the inverse.
	DoneBy  string   `json:"done_by,omitempty"`
	AlsoFor []string `json:"also_for,omitempty"`
}

// Draft gathers the plan of one resource.
type Draft struct {
	*Planner
	Opener content.Opener
	// Root is the real path of the resource's own object. Changes to any other path are named after it.
	Root string

	step    *Step
	plan    modules.Plan
	backups backups
	// found is the Found of the resource.
	found *hostfs.Node
	// allowed is the folder that was last found writable.
	allowed string
	// folders holds those that the draft makes or changes, by path.
	folders map[string]*hostfs.Node
}

// Draft runs plan, which describes a resource's changes to the draft, and gives the result.
func (p *Planner) Draft(step *Step, plan func(d *Draft) error) (modules.Plan, error) {
	return p.fill(&Draft{}, step, plan)
}

// fill is Draft with the memory of one that is no longer needed.
func (p *Planner) fill(d *Draft, step *Step, plan func(d *Draft) error) (modules.Plan, error) {
	*d = Draft{Planner: p, step: step, Opener: content.Opener{CacheDir: p.env.CacheDir}}
	defer d.Opener.Close()
	err := plan(d)
	if errors.Is(err, content.ErrUnknown) {
		return modules.Plan{Action: modules.Deferred, Reason: content.ErrUnknown.Error(), Preview: d.plan.Preview}, nil
	}
	if err != nil {
		return modules.Plan{Preview: d.plan.Preview}, err
	}
	if len(step.Ops) > 0 {
		d.noteBackups()
		d.plan.Action = cmp.Or(d.plan.Action, modules.Update)
	}
	return d.plan, nil
}

// spareDrafts are used again, since a Draft is larger than all else that an unchanged file takes.
var spareDrafts = sync.Pool{New: func() any { return &Draft{} }}

// PlanEach plans a batch of a kind whose work is all on files. A draft must not be kept after its plan.
func PlanEach[Spec any](ctx context.Context, batch modules.Batch[Spec, Step], plan func(context.Context, *Draft, *modules.Item[Spec, Step]) error) []modules.Plan {
	return PlanEachWith(ctx, New(batch.Env), batch, plan)
}

// PlanEachWith is PlanEach for a part of a call, which has its Planner already.
func PlanEachWith[Spec any](
	ctx context.Context, p *Planner, batch modules.Batch[Spec, Step], plan func(context.Context, *Draft, *modules.Item[Spec, Step]) error,
) []modules.Plan {
	return batch.PlanEach(ctx, func(ctx context.Context, item *modules.Item[Spec, Step]) (modules.Plan, error) {
		spare := spareDrafts.Get().(*Draft)
		defer spareDrafts.Put(spare)
		return p.fill(spare, &item.Step, func(d *Draft) error {
			d.found = item.Found
			return plan(ctx, d, item)
		})
	})
}

// Target resolves the resource's own path, and makes it the Root.
func (d *Draft) Target(path string, follow, mayBeMissing bool) (*hostfs.Place, error) {
	var place *hostfs.Place
	var err error
	if d.found != nil && d.found.Content.File == path {
		place = d.View.PlaceOf(d.found)
	}
	if place == nil {
		place, err = d.Locate("path", path, follow, mayBeMissing)
	}
	if err != nil {
		return nil, err
	}
	d.Root = place.Path
	return place, nil
}

// Defer says that the plan cannot be known yet.
func (d *Draft) Defer(reason string) {
	d.plan = modules.Plan{Action: modules.Deferred, Reason: reason}
	d.step.Ops = nil
}

// Note adds to the reason that the plan gives.
func (d *Draft) Note(text string) {
	d.plan.Reason = strings.TrimPrefix(d.plan.Reason+"; "+text, "; ")
}

// Notify gives the plan news that is shown even if nothing changes.
func (d *Draft) Notify(text string) { d.plan.Notice = text }

// name is what a change to a field of a path is called.
func (d *Draft) name(path, field string) string {
	if path == d.Root {
		return field
	}
	rest, ok := strings.CutPrefix(path, d.Root+"/")
	if ok {
		path = "./" + rest
	}
	return strings.TrimSuffix(path+" "+field, " ")
}

// show adds changes to the fields of a path to the plan.
func (d *Draft) show(path string, changes ...modules.Change) {
	for _, change := range changes {
		change.Path = d.name(path, change.Path)
		if path != d.Root {
			change.Object = Key(path)
		}
		d.plan.Changes = append(d.plan.Changes, change)
	}
}

// do adds an operation, after predicting whether the system will allow it. A file is rewritten only if write is set.
func (d *Draft) do(place *hostfs.Place, node *hostfs.Node, write bool) error {
	old := place.Node
	if err := d.permit(place, node, write); err != nil {
		return modules.Fail("path", "%v", err)
	}
	op := hostfs.Op{Path: place.Path, Old: bare(old), New: node}
	if !write {
		op.New = bare(node)
	}
	if err := d.planBackup(&op, old); err != nil {
		return modules.Fail("path", "no backup could be kept: %v", err)
	}
	d.step.Ops = append(d.step.Ops, op)
	d.addEffects(place.Path, node, write)
	switch {
	case place.Path != d.Root:
		// Only the resource's own object decides its action.
	case node == nil:
		d.plan.Action = modules.Delete
	case old == nil:
		d.plan.Action = modules.Create
	case old.Type != node.Type:
		d.plan.Action = modules.Replace
	}
	return nil
}

// addEffects tells later plans what will be at a path.
func (d *Draft) addEffects(path string, node *hostfs.Node, write bool) {
	if node == nil {
		d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: Key(path), Gone: true})
		return
	}
	switch {
	case node.Type == hostfs.Dir:
		if d.folders == nil {
			d.folders = map[string]*hostfs.Node{}
		}
		d.folders[path] = node
	case node.InodeKey() == "":
	// It has no other name.
	case write:
		// It is replaced, and so parted from its other names.
		node.Links = 1
	default:
		d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: node.InodeKey(), Value: lossless.JSON(bare(node))})
	}
	d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: Key(path), Value: lossless.JSON(node)})
}

// permit predicts whether the system will let node take the place of what is there.
func (d *Draft) permit(place *hostfs.Place, node *hostfs.Node, write bool) error {
	old := place.Node
	if err := place.CheckWritable(); err != nil {
		return err
	}
	if err := hostfs.CheckNames(place.Path, node); err != nil {
		return err
	}
	if err := hostfs.CheckMutable(place.Path, old); err != nil {
		return err
	}
	renames := node == nil || old == nil || write || node.Type == hostfs.Link || node.Type != old.Type
	onDisk := old != nil && old.Inode != 0
	if renames && onDisk && hostfs.IsMountPoint(place.Path) {
		if !write {
			return errors.New(place.Path + " is a mount point; unmount it first")
		}
		// A mounted file is written in place.
		renames = false
	}
	dir := filepath.Dir(place.Path)
	if renames && dir != d.allowed {
		if err := hostfs.CanWriteIn(dir, place.Parent); err != nil {
			return err
		}
		d.allowed = dir
	}
	if node == nil {
		return nil
	}
	if !renames && mayBePlanted(old, place.Parent) {
		return errors.New(place.Path + " is a hard link, in another user's folder, to a file that is not that user's")
	}
	if old == nil || node.Type == hostfs.Link {
		old = hostfs.NewNode(node.Type, 0, place.Parent)
	}
	return hostfs.CanOwn(old, node)
}

// mayBePlanted reports whether the owner of a folder could have linked somebody else's file into it, to have that changed.
func mayBePlanted(file, folder *hostfs.Node) bool {
	hasOtherNames := file.Type == hostfs.File && file.Links > 1
	return hasOtherNames && folder.UID != 0 && file.UID != folder.UID
}

// bare is a node without its content.
func bare(node *hostfs.Node) *hostfs.Node {
	if node == nil {
		return nil
	}
	stripped := *node
	stripped.Content = nil
	return &stripped
}

// showNew lists a new node: the resource's own by its fields, any other in one line.
func (d *Draft) showNew(path string, node *hostfs.Node, access Access) {
	if path != d.Root {
		d.show(path, modules.Added("", describe(node)))
		return
	}
	mode := node.Mode
	if stored, hasACL := node.Managed[acl.AccessAttribute]; hasACL {
		mode = withPermissions(mode, acl.Decode(stored).Mode)
	}
	d.show(path, modules.Added("mode", ModeText(mode)))
	if access.Owner != "" {
		d.show(path, modules.Added("owner", access.Owner))
	}
	if access.Group != "" {
		d.show(path, modules.Added("group", access.Group))
	}
}

func describe(node *hostfs.Node) string {
	if node.Type == hostfs.Link {
		return "symlink to " + node.Target
	}
	return string(node.Type) + ", " + ModeText(node.Mode)
}

package guest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/instance"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type fetchSpec struct {
	instance.Ref
	fileplan.Access
	Source    string        `json:"source"`
	Path      string        `json:"path"`
	State     modules.State `json:"state"`
	Parents   bool          `json:"parents"`
	Overwrite *bool         `json:"overwrite"`
}

type fetchStep struct {
	Files fileplan.Step `json:"files"`
	// Large is set for a source that is too large for the plan to hold.
	Large *largeSource `json:"large,omitzero"`
}

// largeSource is a file of the instance that an apply first downloads to the cache.
type largeSource struct {
	// Path is its real path in the instance.
	Path string `json:"path"`
	// Cached is where it goes, with the size and the checksum that the plan saw.
	Cached *content.Content `json:"cached"`
}

// FetchKind makes lxd.fetch.
func FetchKind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[fetchSpec, fetchStep]{
		Info:  modules.Info{Name: "lxd.fetch", Prune: modules.PruneDeletes},
		Check: checkFetch,
		Plan:  planFetch,
		Apply: applyFetch,
	}.Define(schemas)
}

func checkFetch(client project.Client, spec *fetchSpec) modules.Checked {
	checked := modules.Checked{Object: fileplan.Key(spec.Path), Absent: spec.State.Absent(), Parents: spec.Parents}
	if checked.Absent {
		return checked
	}
	checked.Needs = spec.Needs()
	spec.NeedInstance(client, &checked)
	if spec.Source != "" {
		checked.Prefers = append(checked.Prefers, client.FileKey(spec.Instance, spec.Source))
	}
	return checked
}

// fetchDraft is the plan of one fetch while it is being made.
type fetchDraft struct {
	client project.Client
	spec   *fetchSpec
	step   *fetchStep
	// provisional is set if the instance may yet change the source.
	provisional bool
}

func planFetch(ctx context.Context, client project.Client, spec *fetchSpec, step *fetchStep) (modules.Plan, error) {
	d := &fetchDraft{client: client, spec: spec, step: step}
	plan, err := client.Host().Draft(&step.Files, func(host *fileplan.Draft) error {
		if spec.State.Absent() {
			return d.planRemoval(ctx, host)
		}
		return d.planCopy(ctx, host)
	})
	if err != nil {
		return modules.Plan{}, err
	}
	for i, change := range plan.Changes {
		if change.Path == "content" {
			plan.Changes[i].Object = fileplan.Key(spec.Path)
			plan.Changes[i].CopyOf = client.FileKey(spec.Instance, spec.Source)
		}
	}
	plan.Provisional = d.provisional
	return plan, nil
}

func (d *fetchDraft) planRemoval(ctx context.Context, host *fileplan.Draft) error {
	target, err := host.Target(d.spec.Path, false, true)
	if err != nil {
		return err
	}
	if target.Node != nil && target.Node.Type == hostfs.Dir {
		return modules.Fail("path", "%s is a directory, which lxd.fetch does not remove", target.Path)
	}
	return host.Remove(ctx, target)
}

func (d *fetchDraft) planCopy(ctx context.Context, host *fileplan.Draft) error {
	target, err := host.Target(d.spec.Path, true, false)
	if err != nil {
		return err
	}
	if target.Node != nil && keepsExisting(d.spec.Overwrite) {
		return nil
	}
	from, err := d.spec.Require(ctx, d.client)
	if err != nil {
		return err
	}
	node, err := d.readSource(ctx, from)
	if err != nil {
		return err
	}
	if node.Content.Unknown && target.Node != nil {
		return content.ErrUnknown
	}
	if err := host.Parents(target, d.spec.Parents); err != nil {
		return err
	}
	return host.File(ctx, target, fileplan.File{Content: node.Content, Access: d.spec.Access, Source: &hostfs.Place{Node: node}})
}

// readSource describes the source, with its content.
func (d *fetchDraft) readSource(ctx context.Context, from *project.Object) (*hostfs.Node, error) {
	g := newGuestFS(d.client, from)
	defer g.close()
	d.provisional = g.mayStillChange()
	if g.unreadable() || d.client.Resource.Waits("source") {
		return hostfs.UnknownFile(), nil
	}
	found, err := g.resolve(ctx, d.spec.Source, true)
	switch {
	case err != nil:
		return nil, err
	case found.node == nil && g.mayStillChange():
		return hostfs.UnknownFile(), nil
	case found.node == nil:
		return nil, modules.Lacks("source", g.key(d.spec.Source), "the file "+d.spec.Source+" in "+d.spec.Instance)
	case !found.is(hostfs.File):
		return nil, modules.Fail("source", "%s in %s is a %s; lxd.fetch copies one file", d.spec.Source, d.spec.Instance, found.node.Type)
	}
	if err := found.requireSafe("source"); err != nil {
		return nil, err
	}
	closed, err := g.inClosedFolder(ctx, found.path)
	if err != nil {
		return nil, err
	}
	node := *found.node
	if closed { // its copy has no such folder above it
		node.Mode &^= 0o077
	}
	node.Content, err = g.load(ctx, found.path, found.node)
	if err != nil {
		return nil, err
	}
	isLive := found.node.Content == nil
	if isLive && !node.Content.InMemory() {
		node.Content.File = filepath.Join(d.client.Env().CacheDir, "lxd-fetch", fmt.Sprintf("%x", sha256.Sum256([]byte(d.spec.Path))))
		d.step.Large = &largeSource{Path: found.path, Cached: node.Content}
	}
	return &node, nil
}

func applyFetch(ctx context.Context, client project.Client, spec *fetchSpec, step *fetchStep) (modules.Outputs, error) {
	if step.Large == nil || !step.writesContent() {
		return nil, step.write(ctx, client)
	}
	err := modules.Untouched(step.Large.download(ctx, client, spec.Instance))
	if err == nil {
		err = step.write(ctx, client)
	}
	return nil, errors.Join(err, os.RemoveAll(step.Large.Cached.File))
}

// writesContent reports whether the copy is written, and does not only get another mode or owner.
func (step *fetchStep) writesContent() bool {
	copied := step.Files.Ops[len(step.Files.Ops)-1].New // its parents come before it
	return copied != nil && copied.Content != nil
}

func (step *fetchStep) write(ctx context.Context, client project.Client) error {
	results := fileplan.Apply(ctx, client.Env(), []*modules.Resource{client.Resource}, []fileplan.Step{step.Files})
	if results[0].Error != nil {
		return results[0].Error
	}
	return nil
}

// download copies the source to the cache. It fails as stale if that is no longer what the plan saw.
func (s *largeSource) download(ctx context.Context, client project.Client, instanceName string) error {
	g := newGuestFS(client, &project.Object{Name: instanceName})
	defer g.close()
	// It may have become a FIFO since the plan, which the server would wait for ever to open.
	node, err := g.lstat(ctx, s.Path)
	if err != nil {
		return err
	}
	if node == nil || node.Type != hostfs.File {
		return project.Stale(s.Path)
	}
	reader, err := g.open(ctx, s.Path)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := os.MkdirAll(filepath.Dir(s.Cached.File), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.Cached.File, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = progress.Copy(ctx, io.MultiWriter(file, hash), io.LimitReader(reader, s.Cached.Size+1), "fetching", s.Cached.Size)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != s.Cached.SHA256 {
		return project.Stale(s.Path)
	}
	return nil
}

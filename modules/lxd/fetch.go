package lxd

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
)

type fetchSpec struct {
	inside
	fileplan.Access
	Source    string        `json:"source"`
	Path      string        `json:"path"`
	State     modules.State `json:"state"`
	Parents   bool          `json:"parents"`
	Overwrite *bool         `json:"overwrite"`
}

type fetchStep struct {
	Files fileplan.Step `json:"files"`
	// Large is the real path of a source that is too large for the plan to hold, and Spool what it is first copied to.
	Large string           `json:"large,omitempty"`
	Spool *content.Content `json:"spool,omitzero"`
}

func fetchKind() kind[fetchSpec, fetchStep] {
	return kind[fetchSpec, fetchStep]{name: "lxd.fetch", prune: modules.PruneDeletes, check: checkFetch, plan: planFetch, apply: applyFetch}
}

func checkFetch(at site, spec *fetchSpec) modules.Checked {
	c := modules.Checked{Object: fileplan.Key(spec.Path), Absent: spec.State.Absent(), Parents: spec.Parents}
	if c.Absent {
		return c
	}
	c.Needs = spec.Needs()
	spec.check(at, &c, false)
	if spec.Source != "" {
		c.Prefers = append(c.Prefers, at.fileKey(spec.Instance, spec.Source))
	}
	return c
}

func planFetch(ctx context.Context, at site, spec *fetchSpec, step *fetchStep) (modules.Plan, error) {
	var instance *object
	plan, err := at.host.Draft(&step.Files, func(d *fileplan.Draft) error {
		absent := spec.State.Absent()
		place, err := d.Target(spec.Path, !absent, absent)
		switch {
		case err != nil:
			return err
		case absent && place.Node != nil && place.Node.Type == hostfs.Dir:
			return modules.Fail("path", "%s is a directory, which lxd.fetch does not remove", place.Path)
		case absent:
			return d.Remove(ctx, place)
		case place.Node != nil && spec.Overwrite != nil && !*spec.Overwrite:
			return nil
		}
		if instance, err = spec.locate(ctx, at, false); err != nil {
			return err
		}
		source, err := step.read(ctx, at.guest(instance), spec)
		if err != nil {
			return err
		}
		if source.Content.Unknown && place.Node != nil {
			return content.ErrUnknown
		}
		if err := d.Parents(place, spec.Parents); err != nil {
			return err
		}
		return d.File(ctx, place, fileplan.File{Content: source.Content, Access: spec.Access, Source: &hostfs.Place{Node: source}})
	})
	for i, change := range plan.Changes {
		if change.Path == "content" {
			plan.Changes[i].Object, plan.Changes[i].CopyOf = fileplan.Key(spec.Path), at.fileKey(spec.Instance, spec.Source)
		}
	}
	plan.Provisional = instance != nil && (instance.New || instance.Starts)
	return plan, err
}

// read describes the source, with its content.
func (step *fetchStep) read(ctx context.Context, g *guest, spec *fetchSpec) (*hostfs.Node, error) {
	defer g.close()
	if g.unreadable() || g.Waits("source") {
		return hostfs.UnknownFile(), nil
	}
	s, err := g.resolve(ctx, spec.Source, true)
	switch {
	case err != nil:
		return nil, err
	case s.node == nil && (g.instance.New || g.instance.Starts):
		return hostfs.UnknownFile(), nil
	case s.node == nil:
		return nil, modules.Lacks("source", g.fileKey(spec.Instance, spec.Source), "the file "+spec.Source+" in "+spec.Instance)
	case s.node.Type != hostfs.File:
		return nil, modules.Fail("source", "%s in %s is a %s; lxd.fetch copies one file", spec.Source, spec.Instance, s.node.Type)
	case s.misled != "":
		return nil, s.trusted("source")
	}
	enclosed, err := g.enclosed(ctx, s.path)
	if err != nil {
		return nil, err
	}
	node := *s.node
	if enclosed { // its copy has no such folder above it
		node.Mode &^= 0o077
	}
	if node.Content, err = g.load(ctx, s.path, s.node); err == nil && s.node.Content == nil && !node.Content.InMemory() {
		node.Content.File = filepath.Join(g.env.CacheDir, "lxd-fetch", fmt.Sprintf("%x", sha256.Sum256([]byte(spec.Path))))
		step.Large, step.Spool = s.path, node.Content
	}
	return &node, err
}

func applyFetch(ctx context.Context, at site, spec *fetchSpec, step *fetchStep) (_ modules.Outputs, err error) {
	if last := step.Files.Ops[len(step.Files.Ops)-1].New; step.Spool != nil && last != nil && last.Content != nil {
		defer func() { err = errors.Join(err, os.RemoveAll(step.Spool.File)) }()
		if err := step.spool(ctx, at.guest(&object{Name: spec.Instance})); err != nil {
			return nil, modules.Untouched(err)
		}
	}
	if failure := fileplan.Apply(ctx, at.env, []*modules.Resource{at.Resource}, []fileplan.Step{step.Files})[0].Error; failure != nil {
		return nil, failure
	}
	return nil, nil
}

func (step *fetchStep) spool(ctx context.Context, g *guest) error {
	defer g.close()
	// It may have become a FIFO since the plan, which the server would wait for ever to open.
	node, err := g.lstat(ctx, step.Large)
	if err != nil {
		return err
	}
	if node == nil || node.Type != hostfs.File {
		return stale(step.Large)
	}
	r, err := g.stream(ctx, step.Large, &hostfs.Node{})
	if err != nil {
		return err
	}
	defer r.Close()
	if err := os.MkdirAll(filepath.Dir(step.Spool.File), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(step.Spool.File, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = progress.Copy(ctx, io.MultiWriter(file, hash), io.LimitReader(r, step.Spool.Size+1), "fetching", step.Spool.Size)
	if err = errors.Join(err, file.Close()); err == nil && hex.EncodeToString(hash.Sum(nil)) != step.Spool.SHA256 {
		return stale(step.Large)
	}
	return err
}

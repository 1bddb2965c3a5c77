// Package git holds the git kind, which manages a checkout of a repository and never loses local work unasked.
package git

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the git kind. It is a barrier, since a plan cannot see the files of a commit that has not been fetched.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "git",
			Schema:  schemas.Of("git"),
			Batches: true,
			Prune:   modules.PruneNames,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct {
	system *tool.System
}

// keySpace starts the key of a checkout.
const keySpace = "git:"

type spec struct {
	Repo  string        `json:"repo,omitempty"`
	Path  string        `json:"path"`
	State modules.State `json:"state,omitempty"`
	Ref   string        `json:"ref,omitempty"`
	User  string        `json:"user,omitempty"`
	Force bool          `json:"force,omitzero"`
}

// step is the work on one checkout, in the order of its fields.
type step struct {
	// Files makes the folder, or removes the checkout.
	Files fileplan.Step `json:"files"`
	// Path is the real path of the checkout, and UID the user that git runs as.
	Path string `json:"path"`
	UID  int    `json:"uid"`
	// Init is set if the repository is to be made.
	Init bool `json:"init,omitzero"`
	// SetsOrigin is set if the remote named origin is to be set.
	SetsOrigin bool `json:"origin,omitzero"`
	// Target is what to fetch, if anything.
	Target *target `json:"target,omitzero"`
	// ChecksOut is set if the target is then to be checked out.
	ChecksOut bool `json:"moves,omitzero"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// repoAddress is the declared repository, with a relative path taken from the state file's folder.
func repoAddress(it *item) string {
	repo := it.Spec.Repo
	// git takes a colon with no slash before it for that of a URL or of host:path.
	beforeColon, _, hasColon := strings.Cut(repo, ":")
	isRemote := hasColon && !strings.Contains(beforeColon, "/")
	if isRemote || filepath.IsAbs(repo) {
		return repo
	}
	return filepath.Join(it.Dir, repo)
}

func check(it *item) modules.Checked {
	s := &it.Spec
	// The folder is not the Object, so that a `directory` can declare it, with its mode.
	folder := fileplan.Key(s.Path)
	c := modules.Checked{
		Object:   keySpace + s.Path,
		Absent:   s.State.Absent(),
		Barrier:  modules.Host,
		Affects:  &modules.Extent{Keys: []string{folder}, Complete: true},
		Provides: []string{folder},
		Prefers:  []string{folder, "package:git"},
	}
	switch {
	case s.Path == "/":
		c.Refuse("path", "the path is /, which is never managed")
	case c.Absent && slices.Contains(it.Blank, "path"):
		c.Refuse("path", "an expression left a part of the path empty, so it may not be the checkout that is meant")
	case s.Repo == "" && !c.Absent && !it.Waits("repo"):
		c.Refuse("path", `"repo" is required`)
	case !isPlainRepo(s.Repo):
		c.Refuse("repo", "the repository must be a URL or a path")
	case !isPlainRef(s.Ref):
		c.Refuse("ref", "%q is not the name of a branch, a tag or a commit", s.Ref)
	}
	if s.User != "" && !c.Absent {
		c.Needs = []string{"user:" + s.User}
	}
	return c
}

// isPlainRepo is false for what git would take for an option, or for a command to run.
func isPlainRepo(repo string) bool {
	return !strings.HasPrefix(repo, "-") && !strings.HasPrefix(repo, "ext::") && tool.OneLine(repo)
}

// isPlainRef is false for what git would take for an option, a pattern or an expression over revisions.
func isPlainRef(ref string) bool {
	hasOperator := strings.ContainsAny(ref, " \t~^:?*[\\") || strings.Contains(ref, "..") || strings.Contains(ref, "@{")
	return !strings.HasPrefix(ref, "-") && !hasOperator && tool.OneLine(ref)
}

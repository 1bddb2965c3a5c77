package engine

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/modules"
)

// orphanJudge decides which orphans may be pruned.
type orphanJudge struct {
	*pruner
	inUse map[string][]use
	// idle holds the objects of the resources that `when` leaves out, as far as those can be told.
	idle map[string]bool
	// neededBy holds, for each object that a present resource needs, the first such resource.
	neededBy map[string]string
	// holders are the orphans that stay for their data. Each is under its own key, and under that of each path on this host that it needed.
	holders map[string]*journal.Created
	// formerly joins what all resources say of their former names.
	formerly map[string]string
}

func (p *pruner) newOrphanJudge(orphans []*journal.Created) (*orphanJudge, error) {
	inUse, err := p.uses.all()
	if err != nil {
		return nil, err
	}
	j := &orphanJudge{
		pruner:   p,
		inUse:    inUse,
		idle:     map[string]bool{},
		neededBy: map[string]string{},
		holders:  map[string]*journal.Created{},
		formerly: map[string]string{},
	}
	for _, n := range p.uses.idleNodes() {
		j.idle[n.Checked.Object] = true
	}
	for _, n := range slices.Backward(p.state.Nodes) {
		if n.Checked.Absent {
			continue
		}
		maps.Copy(j.formerly, n.Checked.Formerly)
		for _, key := range n.Checked.Needs {
			j.neededBy[strings.TrimSuffix(key, "/")] = n.ID
		}
	}
	for _, c := range orphans {
		j.noteHolder(c)
	}
	return j, nil
}

func (j *orphanJudge) hasKind(c *journal.Created) bool {
	return j.doc.HasKind(c.Kind, j.state.Registry.Catalog)
}

func (j *orphanJudge) noteHolder(c *journal.Created) {
	if !j.hasKind(c) || j.state.Registry.Kinds[c.Kind].Info().Prune != modules.PruneNames {
		return
	}
	j.holders[c.Key] = c
	for _, key := range c.After {
		if modules.IsPath(key) && j.holders[key] == nil {
			j.holders[key] = c
		}
	}
}

// keysOf gives an orphan's key, and the same without the links above it.
func (j *orphanJudge) keysOf(c *journal.Created) []string {
	real, _ := j.state.Registry.Paths.Resolve(nil, c.Key, false)
	return []string{c.Key, real}
}

// stillDeclared reports whether the files name an object after all, or would but for a `when`.
func (j *orphanJudge) stillDeclared(c *journal.Created) bool {
	present, renamed := presentKey(j.formerly, c.Key)
	if renamed && j.state.Provides(present) {
		return true
	}
	return j.idle[c.Key] || j.isLeftOut(c) || slices.ContainsFunc(j.keysOf(c), j.resolver.declares)
}

func (j *orphanJudge) isLeftOut(c *journal.Created) bool {
	n := j.state.Named(c.ID)
	if n == nil {
		return j.doc.LeavesOut(c.ID)
	}
	// A prune finds out a late name before it removes anything.
	mayStillNameIt := n.NameUnknown && !j.job.Prune
	return mayStillNameIt || n.Checked.Unavailable != nil
}

// whyKept completes the note on an orphan that stays. It is empty for one that is to be pruned.
func (j *orphanJudge) whyKept(c *journal.Created) string {
	const stays = "is no longer declared, and stays "
	const created = "was created by this state and is no longer declared; "
	foreignUse, ownUse := j.usesOf(c)
	holder := j.holderOf(c)
	_, protected := j.journal.Protector(c.Key)
	switch {
	case j.isFromUnreadFile(c):
		return "stays because " + c.File + ", which declared it, is still there and is not loaded in this run"
	case foreignUse != "":
		return "is no longer declared here, and stays because " + foreignUse
	case j.neededBy[c.Key] != "":
		return stays + "because " + j.neededBy[c.Key] + " uses it"
	case ownUse != "":
		return stays + "because " + ownUse
	case holder != nil:
		return stays + "as long as " + modules.NameOf(holder.Key) + " does"
	case protected:
		return stays + "because it is protected"
	case !j.job.Prune && j.holders[c.Key] == c:
		return created + "it holds data, so only `state: absent` removes it"
	case !j.job.Prune && c.Filled:
		return created + "--prune removes it if it is empty"
	case !j.job.Prune:
		return created + "--prune removes it"
	case !j.hasKind(c):
		return "stays because no plugin provides its kind"
	case j.state.Narrowed:
		return "stays because --only or a tag narrows this run"
	}
	return ""
}

// isFromUnreadFile reports whether an object was last declared in a file that is still there, and may be left out only for this run.
func (j *orphanJudge) isFromUnreadFile(c *journal.Created) bool {
	mayBeLeftOut := j.doc.Partial || c.OfSeveral
	if !mayBeLeftOut || c.File == "" {
		return false
	}
	path := filepath.Join(j.doc.Dir, c.File)
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist) && !slices.Contains(j.doc.Files, path)
}

// usesOf words why an orphan is another state's, and why it is in use by this one. Either may be empty.
func (j *orphanJudge) usesOf(c *journal.Created) (foreign, own string) {
	for _, key := range j.keysOf(c) {
		for _, u := range j.inUse[key] {
			if u.foreign {
				foreign = u.why
			} else if u.certain {
				own = u.why
			}
		}
		// A source is used with all that is in it.
		for above := range modules.Above(key) {
			for _, u := range j.inUse[above] {
				if u.by != nil && slices.Contains(u.by.Checked.Needs, above+"/") {
					own = u.by.ID + " uses the folder that it is in"
				}
			}
		}
	}
	return foreign, own
}

// holderOf finds the kept orphan that another is a part of, such as the instance that a file is in, so that it is kept whole.
func (j *orphanJudge) holderOf(c *journal.Created) *journal.Created {
	if len(j.holders) == 0 || j.holders[c.Key] == c || !j.hasKind(c) {
		return nil
	}
	keys := slices.AppendSeq([]string{c.Key}, modules.Above(c.Key))
	// Objects of the host, such as a file and its owner, are no parts of each other.
	if modules.InTree(c.Key) && !modules.IsPath(c.Key) {
		keys = append(keys, c.After...)
	}
	for _, key := range keys {
		if holder, ok := j.holders[key]; ok {
			return holder
		}
	}
	return nil
}

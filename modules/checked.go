package modules

import "strings"

// Host is the scope of this machine, and the default.
const Host = "host"

// Checked is what a spec says about its place among the other resources. Its JSON is flat.
type Checked struct {
	Problems []Failure `json:"problems,omitempty"`
	// Unavailable is set if the kind could not be asked. Nothing is then known of
	// the resource: it is deferred where programs may not run, and fails elsewhere.
	Unavailable *Failure `json:"unavailable,omitempty"`
	// NeedsTrigger words the problem of a resource that can never do anything, having no trigger.
	NeedsTrigger string `json:"needs_trigger,omitempty"`

	Identity
	Placement
	Edges
	Purge
	Reach
}

// Identity says which object a resource manages.
type Identity struct {
	// Object is its key. Triggers, secrecy and protection are remembered under it. Only a command has none.
	Object string `json:"object,omitempty"`
	// Also lists those of Claims that it manages just as it does Object: they are named, and protected, with it.
	Also []string `json:"also,omitempty"`
	// Synonym is the key that Object has when its server is reached in another way. The resource provides that too.
	Synonym string `json:"-"`
	// Absent is set if the resource removes what it manages.
	Absent bool `json:"absent,omitzero"`
	// Shared is set if it manages only a part of Object, as other resources may too.
	Shared bool `json:"shared,omitzero"`
	// Joins, for a part, lets it be planned and applied together with its neighbours of the same kind, Object and Joins.
	// They then arrive in one call, in order, and with one Resource.Joint.
	Joins string `json:"-"`
	// Filled is set if others write what Object holds. Its prune then comes with Resource.Filled.
	Filled bool `json:"filled,omitzero"`
	// Formerly maps how the keys of what is in the object started under its former name to how they start now.
	// What is declared under a present key is no orphan under the former.
	Formerly map[string]string `json:"-"`
	// Endpoint names the server that Object is on, if its key does not. A prune refuses where it differs.
	Endpoint string `json:"endpoint,omitempty"`
}

// Placement says how an object lies in its tree.
type Placement struct {
	// Tree is set if the resource also writes what lies below Object.
	Tree bool `json:"tree,omitzero"`
	// Parents is set if it makes the missing folders above Object.
	Parents bool `json:"parents,omitzero"`
	// NoFollow is set if a link at Object is the object, and not the way to it. Removals and LinksTo imply it.
	NoFollow bool `json:"no_follow,omitzero"`
	// LinksTo is the target, if Object is to be a symbolic link on this host.
	LinksTo string `json:"links_to,omitempty"`
}

// Edges are the keys by which a resource is ordered.
type Edges struct {
	// Claims are further keys that it provides, and no other resource may.
	Claims []string `json:"claims,omitempty"`
	// Provides are further keys that it provides, as other resources may too.
	Provides []string `json:"provides,omitempty"`
	// Needs are keys whose providers come first; or after, if both are removals.
	// A place in a tree that ends in "/" also stands for all that is below it.
	Needs []string `json:"needs,omitempty"`
	// Prefers is like Needs, but gives way where it would make a cycle or meet a removal.
	Prefers []string `json:"prefers,omitempty"`
}

// Purge is a resource's part in removing what is not declared.
type Purge struct {
	// Surveys is a key prefix. The declarations that have it arrive in Resource.Declared.
	Surveys string `json:"surveys,omitempty"`
	// Purges is set if it removes what is not declared. What other resources need for their names comes first.
	Purges bool `json:"purges,omitzero"`
	// Spares are keys that a purge must leave alone, though they order nothing.
	Spares []string `json:"spares,omitempty"`
}

// Reach says where a resource works, and where its effects cannot be known.
type Reach struct {
	// Scopes are the scopes whose barriers it must not cross. None means Host.
	Scopes []string `json:"scopes,omitempty"`
	// Barrier is the scope in which its effects cannot be known, if any.
	Barrier string `json:"barrier,omitempty"`
	// Affects is what a barrier may change. Without it, that is anything in the scope.
	Affects *Extent `json:"affects,omitzero"`
	// Asks is set if it runs a program that only reads. It takes its turn alone in its scopes, so as to see all that comes before it.
	Asks bool `json:"asks,omitzero"`
	// Verifies is set if it tests what the work above it has brought about, in any scope. It is read only at its turn, and a plan defers it behind that work.
	Verifies bool `json:"verifies,omitzero"`
	// Halts is set if nothing that follows it, in any scope, may be done unless it succeeds.
	Halts bool `json:"halts,omitzero"`
	// Reads are further keys on which its plan rests, though they order nothing.
	Reads []string `json:"reads,omitempty"`
	// Probes are the keys that its guards name. A guard cannot see what is pending there.
	Probes []string `json:"probes,omitempty"`
}

// Extent is what a barrier may change beyond its known effects.
type Extent struct {
	// Keys may change, and so may all that is below a place in a tree.
	Keys []string `json:"keys,omitempty"`
	// In each of Folders, what has one of Names may change, with or without an extension, unless a known effect answers for it.
	// A folder is a key that ends in "/", or a whole key space such as "user:".
	Folders []string `json:"folders,omitempty"`
	Names   []string `json:"names,omitempty"`
	// Patterns stand for the keys that they match, as path.Match does. A known effect of the same work answers for those too.
	Patterns []string `json:"patterns,omitempty"`
	// Complete is set if that is known to be all. Otherwise it is only all that there is a sign of.
	Complete bool `json:"complete,omitzero"`
}

// Refuse adds a problem with a field of the spec.
func (c *Checked) Refuse(field, format string, args ...any) {
	c.Problems = append(c.Problems, *Fail(field, format, args...))
}

// RunsPrograms reports whether the resource's outputs may be anything that a program prints.
func (c *Checked) RunsPrograms() bool { return c.Barrier != "" || c.Asks }

// RemovesWhole reports whether the resource removes its object, and not just a part of it.
func (c *Checked) RemovesWhole() bool { return c.Absent && !c.Shared }

// RemovesTree reports whether the resource removes its object with all that is below it.
func (c *Checked) RemovesTree() bool { return c.Absent && c.Tree }

// NeededPaths lists the paths on this host among Needs.
func (e *Edges) NeededPaths() []string {
	var paths []string
	for _, key := range e.Needs {
		if path, ok := PathOf(strings.TrimSuffix(key, "/")); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

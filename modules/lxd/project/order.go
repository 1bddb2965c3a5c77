package project

import (
	"path"
	"strconv"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// This file has the keys by which the engine knows objects, and the order that they give to resources.

// Qualify adds the project and the server to a name, unless they are the default ones.
func (c Client) Qualify(name string) string {
	if !c.IsDefault() {
		name += " in " + c.Project
	}
	return c.onServer(name)
}

func (c Client) onServer(name string) string {
	if c.IsLocal() {
		return name
	}
	return name + " on " + c.Server
}

// qualifyAs is Qualify for an object of a class, which may belong to no project.
func (c Client) qualifyAs(class *Class, name string) string {
	if class.Global {
		return c.onServer(name)
	}
	return c.Qualify(name)
}

// Key names an object to the engine.
func (c Client) Key(class *Class, name string) string {
	return class.keySpace + c.qualifyAs(class, name)
}

// FilesKey starts the key of each of an instance's files.
func (c Client) FilesKey(instanceName string) string {
	return "lxd-file:" + c.Qualify(instanceName) + ":"
}

// FileKey is a place in the tree of an instance's files. Its effect holds a hostfs.Node.
func (c Client) FileKey(instanceName, file string) string {
	return c.FilesKey(instanceName) + path.Clean(file)
}

// RestartExtent is what the restart of an instance may change.
func (c Client) RestartExtent(instanceName string) *modules.Extent {
	return &modules.Extent{Keys: []string{c.FileKey(instanceName, "/run"), c.FileKey(instanceName, "/tmp")}}
}

// KeptKey is provided by each resource of a class on the server that is no removal.
func (c Client) KeptKey(class *Class) string { return "lxd-kept:" + c.onServer(class.Noun) }

// removedKey is provided by each removal of a class on the server.
func (c Client) removedKey(class *Class) string { return "lxd-removed:" + c.onServer(class.Noun) }

// AfterRemovalsKey orders a resource that needs it after the removals of a class, even if it is no removal itself.
// It is a folder of keys, and each of those removals provides a key in it.
func (c Client) AfterRemovalsKey(class *Class) string {
	return "lxd-gone:" + c.onServer(class.Noun) + ":/"
}

// Lacks is the failure of a field that names a missing object.
func (c Client) Lacks(field string, class *Class, name string) *modules.Failure {
	return modules.Lacks(field, c.Key(class, name), "the "+class.Noun+" "+c.qualifyAs(class, strconv.Quote(name)))
}

// Need orders a resource after an object, whichever project turns out to hold that.
func (c Client) Need(checked *modules.Checked, class *Class, name string) {
	checked.Needs = append(checked.Needs, c.Key(class, name))
	if class.Feature != "" && !c.IsDefault() {
		checked.Prefers = append(checked.Prefers, c.InDefault().Key(class, name))
	}
}

// OrderRemovals places a resource of a class among removals. What is removed goes after all that might use it has
// been changed or removed.
func (c Client) OrderRemovals(checked *modules.Checked, class *Class) {
	if !checked.Absent {
		checked.Provides = append(checked.Provides, c.KeptKey(class))
		for _, earlier := range follows[class] {
			checked.Prefers = append(checked.Prefers, c.KeptKey(earlier))
		}
		return
	}
	checked.Provides = append(checked.Provides, c.removedKey(class), c.AfterRemovalsKey(class)+"one")
	for _, other := range tiered {
		switch {
		case other.tier < class.tier:
			checked.Prefers = append(checked.Prefers, c.KeptKey(other))
		case other.tier > class.tier: // between two removals, the engine reverses the order
			checked.Prefers = append(checked.Prefers, c.removedKey(other))
		}
	}
}

// needLocation orders any resource after its project, and after the files of its connection.
func (c Client) needLocation(checked *modules.Checked) {
	if c.IsLocal() {
		checked.Endpoint = c.spec.Place()
	}
	projectKey := c.Key(Projects, c.Project)
	if !c.IsDefault() && checked.Object != projectKey {
		checked.Needs = append(checked.Needs, projectKey)
	}
	for _, file := range []string{c.spec.Cert, c.spec.Key, c.spec.ServerCert} {
		if file != "" {
			checked.Prefers = append(checked.Prefers, fileplan.Key(file))
		}
	}
}

package lxd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// backend makes the servers and the images of a story.
type backend struct {
	start func(*testing.T) daemon
	// startCluster gives the first of the members m1 and m2.
	startCluster func(*testing.T) daemon
	// startWithOVN gives a server that can have OVN networks, and all else that its version allows.
	startWithOVN func(*testing.T) daemon
	image        func(t testing.TB, release string) testbed.Busybox
}

// lab drives the kinds against one daemon, which they reach through a tap.
type lab struct {
	*testing.T
	daemon daemon
	tap    *tap
	// dir is the folder of the state file.
	dir string
	env modules.Env
	// connections is YAML for those beside the default one, which is named here.
	connections string
	// adjust, if set, changes each resource before a call.
	adjust func(*modules.Resource)
}

// newLab gives a lab on a daemon that has never been initialised.
func newLab(t *testing.T, d daemon) *lab {
	env := modules.Env{CacheDir: t.TempDir(), StateDir: t.TempDir()}
	return &lab{T: t, daemon: d, tap: newTap(t, d), dir: t.TempDir(), env: env}
}

// readyLab gives a lab whose daemon has a pool, a root disk in its default profile, and the image busybox.
func readyLab(t *testing.T, b backend) *lab {
	l := newLab(t, b.start(t))
	l.converge(`storage_pool {name: default}`)
	l.converge(`profile {name: default, devices: {root: {type: disk, path: /, pool: default}}}`)
	l.converge(`image {aliases: [busybox], source: {file: ` + b.image(t, "1").Whole + `}}`)
	return l
}

// driver gives the driver and the spec of a resource, which is written as "KIND SPEC".
func (l *lab) driver(resource string) (*moduletest.Driver, string) {
	kind, spec, _ := strings.Cut(resource, " ")
	return &moduletest.Driver{
		T:        l.T,
		Family:   Family(),
		Kind:     "lxd." + kind,
		Dir:      l.dir,
		Preamble: fmt.Sprintf("connections: {here: {default: true, lxd: {socket: %s}}, %s}", l.tap.socket, l.connections),
		Adjust:   l.adjust,
		Env:      l.env,
	}, spec
}

// with gives a lab whose resources are adjusted as the engine would, such as by a trigger.
func (l *lab) with(adjust func(*modules.Resource)) *lab {
	adjusted := *l
	adjusted.adjust = adjust
	return &adjusted
}

func triggered(r *modules.Resource) { r.Triggers = []modules.Trigger{{Cause: "test"}} }

func pruned(r *modules.Resource) { r.Pruned = true }

// dryRun gives a lab in which each plan sees the effects of the plans before it.
func (l *lab) dryRun() *lab {
	dry := *l
	dry.env.Pending = l.env.Pending.Layer()
	return &dry
}

// plan gives a plan that must not fail.
func (l *lab) plan(resource string) modules.Plan {
	l.Helper()
	d, spec := l.driver(resource)
	plan := d.Plan(spec)
	if plan.Error != nil {
		l.Fatalf("the plan of %s fails: %v", resource, plan.Error)
	}
	if l.env.Pending != nil {
		l.env.Pending.Add(plan.Effects)
	}
	return plan
}

// apply plans a resource and carries that out. The result may hold an error.
func (l *lab) apply(resource string) modules.Result {
	l.Helper()
	d, spec := l.driver(resource)
	return d.Apply(spec, l.plan(resource))
}

// run applies a resource that must succeed, but need not converge.
func (l *lab) run(resource string) modules.Outputs {
	l.Helper()
	result := l.apply(resource)
	if result.Error != nil {
		l.Fatalf("the apply of %s fails: %v", resource, result.Error)
	}
	return result.Outputs
}

// converge applies a resource, requires that nothing is left to do, and gives the first plan.
func (l *lab) converge(resource string) modules.Plan {
	l.Helper()
	d, spec := l.driver(resource)
	return d.Converge(spec)
}

// changes converges a resource, and requires that it took one action with exactly these changes.
func (l *lab) changes(resource string, action modules.Action, paths ...string) modules.Plan {
	l.Helper()
	plan := l.converge(resource)
	testbed.Equal(l, "the action of "+resource, plan.Action, action)
	testbed.Same(l, "the changes of "+resource, moduletest.Paths(plan), paths...)
	return plan
}

// refuses requires that a plan fails with each of some words.
func (l *lab) refuses(resource string, words ...string) {
	l.Helper()
	d, spec := l.driver(resource)
	moduletest.Fails(l, d.Plan(spec).Error, words...)
}

func (l *lab) contains(text, part string) {
	l.Helper()
	if !strings.Contains(text, part) {
		l.Fatalf("%q lacks %q", text, part)
	}
}

// block has the tap refuse the requests whose "METHOD PATH" ends in a suffix, until the function that it gives is called.
func (l *lab) block(suffix string) (unblock func()) {
	l.tap.set(func(r *http.Request) bool { return !strings.HasSuffix(r.Method+" "+r.URL.Path, suffix) }, nil)
	return func() { l.tap.set(nil, nil) }
}

// client reaches the daemon behind the kinds' back.
func (l *lab) client() *lxdconn.Server {
	l.Helper()
	server, err := lxdconn.Connect(l.Context(), lxdconn.Spec{Socket: l.daemon.Socket()})
	testbed.Must(l, err)
	return server.In("")
}

// send makes a write behind the kinds' back. The path is below /1.0/, and the body is JSON or empty.
func (l *lab) send(method, path, body string) {
	l.Helper()
	request := lxdconn.Request{Method: method, Path: path}
	if body != "" {
		request.Body = strings.NewReader(body)
	}
	testbed.Must(l, l.client().Do(l.Context(), request))
}

// set changes one field of an object behind the kinds' back. Each name of the field but the last is a mapping.
func (l *lab) set(path string, field []string, value any) {
	l.Helper()
	whole := *query[map[string]any](l, l.daemon, "/"+path)
	parent := whole
	for _, name := range field[:len(field)-1] {
		parent = parent[name].(map[string]any)
	}
	parent[field[len(field)-1]] = value
	l.send(http.MethodPut, path, string(modules.JSON(whole)))
}

// instance reads an instance, which is nil if there is none.
func (l *lab) instance(name string) *api.Instance {
	l.Helper()
	return query[api.Instance](l, l.daemon, "/instances/"+name)
}

// inside works on an instance's files, in a session that ends at once: an open one holds up LXD.
func (l *lab) inside(name string, work func(*sftp.Client) error) {
	l.Helper()
	files, release, err := l.client().Files(l.Context(), name)
	testbed.Must(l, err)
	defer release()
	testbed.Must(l, work(files))
}

func (l *lab) write(name, path, text string) {
	l.Helper()
	l.inside(name, func(files *sftp.Client) error {
		file, err := files.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		_, err = io.WriteString(file, text)
		return errors.Join(err, file.Close())
	})
}

// describe gives a file of an instance as "MODE UID:GID TEXT", or "absent".
func (l *lab) describe(name, path string) string {
	l.Helper()
	described := "absent"
	l.inside(name, func(files *sftp.Client) error {
		file, err := files.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		info, err := file.Stat()
		if err != nil {
			return err
		}
		text, err := io.ReadAll(file)
		stat := info.Sys().(*sftp.FileStat)
		described = fmt.Sprintf("%o %d:%d %s", stat.Mode&0o7777, stat.UID, stat.GID, text)
		return errors.Join(err, file.Close())
	})
	return described
}

// read gives the text of a file of an instance.
func (l *lab) read(name, path string) string {
	l.Helper()
	fields := strings.SplitN(l.describe(name, path), " ", 3)
	return fields[len(fields)-1]
}

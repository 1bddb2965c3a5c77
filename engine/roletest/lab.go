package roletest

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/source"
)

// lab is the project of a server in which a test makes its instances. It has lxd.instance make and remove them.
type lab struct {
	*Test
	server *lxdconn.Server
	// connection holds the fields of the server's connection. It is empty for the local socket.
	connection map[string]jsontext.Value
}

// openLab finds the server as a push does: among the state's connections, or else the lxc client's remotes.
func (t *Test) openLab(ctx context.Context, state *schema.Document) (*lab, error) {
	declared, err := state.Connections("lxd", secrets.New(ctx, state, t.Push.Job.Secrets()))
	if err != nil {
		return nil, err
	}
	l := &lab{Test: t, connection: map[string]jsontext.Value{}}
	name := t.Instance.Connection
	if raw, isDeclared := declared[name]; isDeclared {
		err = json.Unmarshal(raw, &l.connection)
	} else if name != "" {
		l.connection["remote"] = modules.JSON(name)
	}
	if err != nil {
		return nil, err
	}
	spec, err := lxdconn.Parse(modules.JSON(l.connection))
	if err != nil {
		return nil, err
	}
	server, err := lxdconn.Connect(ctx, spec)
	if err != nil {
		return nil, err
	}
	l.server = server.In(t.Instance.Project)
	// The server trusts the client already, so the states that are written here need no secret.
	delete(l.connection, "token")
	delete(l.connection, "password")
	return l, nil
}

// address is that of an instance, as --host takes it.
func (l *lab) address(name string) string {
	if l.Instance.Connection != "" {
		name = l.Instance.Connection + ":" + name
	}
	return "lxd://" + name + "?project=" + l.Instance.Project
}

// instanceSpec is the fields of lxd.instance that a test uses.
type instanceSpec struct {
	Name      string            `json:"name"`
	Project   string            `json:"project"`
	State     string            `json:"state,omitempty"`
	Image     string            `json:"image,omitempty"`
	Type      string            `json:"type,omitempty"`
	Profiles  []string          `json:"profiles,omitempty"`
	Config    map[string]string `json:"config,omitempty"`
	ForceStop bool              `json:"force_stop,omitzero"`
}

// create makes and starts the instance of a claim. It has its marks from the first moment.
func (l *lab) create(ctx context.Context, c *claim, image string) error {
	config := map[string]string{}
	maps.Copy(config, l.Instance.Config)
	config[fleet.ThrowawayKey] = fleet.ThrowawayMark(l.Instance.Project, c.name)
	if !l.Keep {
		config[expiryKey] = time.Now().Add(l.Timeout).Add(grace).UTC().Format(time.RFC3339)
		config["security.protection.delete"] = "false" // whatever a profile says
	}
	spec := instanceSpec{Image: image, Type: l.Instance.Type, Profiles: l.Instance.Profiles, Config: config}
	_, err := l.apply(ctx, c, spec)
	return err
}

// remove kills and deletes the instance of a claim, and reports whether there was one. No interrupt stops it.
func (l *lab) remove(ctx context.Context, c *claim) (found bool, err error) {
	const limit = 5 * time.Minute
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	return l.apply(ctx, c, instanceSpec{State: "absent", ForceStop: true})
}

// apply runs a state that declares only the instance of a claim. Its journal is in the claim's folder, so that a test
// neither waits for this machine's lock nor enters its history.
func (l *lab) apply(ctx context.Context, c *claim, spec instanceSpec) (changed bool, err error) {
	spec.Name = c.name
	spec.Project = l.Instance.Project
	state := l.stateWith(spec)
	if err := os.MkdirAll(c.dir, 0o700); err != nil { // the cache may have been cleaned
		return false, err
	}
	journal, err := os.MkdirTemp(c.dir, "journal")
	if err != nil {
		return false, err
	}
	job := engine.Job{Options: engine.Options{Apply: true, Transient: true, Jobs: 1}}
	job.Name = Mode
	load := func(ctx context.Context, job engine.Job) *engine.State { return l.Load(ctx, job, state) }
	doc, err := engine.Execute(ctx, job, engine.Runtime{Load: load, StateDir: journal, CacheDir: l.CacheDir})
	doc.DropPlaces()
	if !doc.Succeeded() {
		err = errors.Join(failureOf(doc), context.Cause(ctx))
	}
	return doc.Summary.Changed > 0, err
}

// stateWith writes the state that declares one instance. Nothing in it is an expression.
func (l *lab) stateWith(spec instanceSpec) []byte {
	type connection struct {
		LXD     map[string]jsontext.Value `json:"lxd"`
		Default bool                      `json:"default"`
	}
	var state struct {
		Connections map[string]connection              `json:"connections,omitempty"`
		Resources   map[string]map[string]instanceSpec `json:"resources"`
	}
	if len(l.connection) > 0 {
		state.Connections = map[string]connection{"server": {LXD: l.connection, Default: true}}
	}
	state.Resources = map[string]map[string]instanceSpec{"instance": {"lxd.instance": spec}}
	return []byte(source.Escape(string(modules.JSON(state))))
}

// claimsDir holds a folder for each instance that a test of this user has made and not yet removed.
func (l *lab) claimsDir() string { return filepath.Join(l.CacheDir, "tests") }

// failureOf gives what went wrong in a run, or nil.
func failureOf(doc *report.Document) error {
	var f findings
	for _, problem := range doc.Problems {
		f = append(f, finding{message: problem.Error()})
	}
	for _, r := range doc.Resources {
		if r.Status == report.Failed {
			f = append(f, finding{source: r.Source, message: r.Error, details: r.Log})
		}
	}
	return f.orNil()
}

package schedule

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// wanted gives the schedule that the spec declares. What it leaves out stays as it is, so
// that a run by hand and the schedule's own run, which differ in program and environment, agree.
func (d *draft) wanted(ctx context.Context) (*Schedule, error) {
	spec := &d.item.Spec
	if err := d.requirePaths(); err != nil {
		return nil, err
	}
	program, err := d.program(ctx)
	if err != nil {
		return nil, err
	}
	s := &Schedule{
		Format:  version,
		Name:    spec.Name,
		Backend: spec.Backend,
		Every:   modules.Duration(spec.every()),
		Argv:    spec.argv(program),
		Env:     spec.Env,
	}
	if s.Backend == "" {
		s.Backend = byCron
		if d.hasSystemd() {
			s.Backend = bySystemd
		}
	}
	switch {
	case s.Env != nil:
	case d.have != nil:
		s.Env = d.have.Env
	default:
		s.Env, err = Environment(spec.Paths)
	}
	return s, err
}

// inCache reports whether a path is one of the copies that a pushed or pulled run works from, which do not last.
func (d *draft) inCache(path string) bool { return strings.HasPrefix(path, d.env.CacheDir+"/") }

func (d *draft) requirePaths() error {
	spec := &d.item.Spec
	for _, path := range spec.localPaths() {
		if d.inCache(path) {
			return modules.Fail("paths", "%s is this run's own copy, which does not last; name a bundle, or a path on the host that a `directory` or `git` fills", path)
		}
		place, err := d.files.Locate("paths", path, true, true)
		if err != nil {
			return err
		}
		if place.Node == nil {
			return modules.Lacks("paths", fileplan.Key(path), path)
		}
	}
	if spec.Metrics == "" {
		return nil
	}
	_, err := d.files.Existing("metrics", filepath.Dir(spec.Metrics), hostfs.Dir)
	return err
}

// Environment gives the variables that a scheduled run of some states needs, as they are now. Each is a path.
func Environment(states []string) (map[string]string, error) {
	names := []string{"TRUEUP_STATE_DIR", "TRUEUP_CACHE_DIR"}
	if slices.ContainsFunc(states, isBundle) {
		// These say where the registry's login and certificates are.
		names = append(names, "HOME", "XDG_CONFIG_HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE")
	}
	env := map[string]string{}
	for _, name := range names {
		if os.Getenv(name) == "" {
			continue
		}
		path, err := filepath.Abs(os.Getenv(name))
		if err != nil {
			return nil, err
		}
		env[name] = path
	}
	return env, nil
}

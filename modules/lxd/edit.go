package lxd

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// edit is a change to an object's settings.
type edit struct {
	From *object `json:"from"`
	To   *object `json:"to"`
}

// write makes the edit. The object's records may have changed since the plan, and are kept; any other change makes the plan stale.
func (e *edit) write(ctx context.Context, at site, path string) error {
	return at.rewrite(ctx, path, func(now *object) error {
		for _, change := range differences(e.From, now) {
			if !bookkeeping(strings.TrimPrefix(change.Path, "config.")) {
				return stale(e.From.Name)
			}
		}
		e.replay(now)
		return nil
	})
}

// replay gives an object the edit's settings, and those of its records that the edit changes.
func (e *edit) replay(now *object) {
	config := maps.Clone(e.To.Config)
	for _, side := range []map[string]string{e.From.Config, now.Config} {
		for key := range side {
			if !bookkeeping(key) || e.From.Config[key] != e.To.Config[key] {
				continue
			}
			if config[key] = now.Config[key]; config[key] == "" {
				delete(config, key)
			}
		}
	}
	now.Config, now.Devices, now.Profiles = config, e.To.Devices, e.To.Profiles
	now.Description, now.Ephemeral, now.Architecture = e.To.Description, e.To.Ephemeral, e.To.Architecture
}

// rewrite reads an object, changes it and writes it with its ETag. It starts again if the object changed in between.
func (at site) rewrite(ctx context.Context, path string, change func(now *object) error) error {
	for range 5 {
		now := &object{}
		etag, err := at.get(ctx, path, now)
		if err == nil {
			err = change(now)
		}
		if err != nil {
			return err
		}
		if err := at.send(ctx, lxdconn.Request{Method: http.MethodPut, Path: path, Body: now, ETag: etag}); !conflict(err) {
			return err
		}
	}
	return stale(path)
}

// staleOnConflict has a resource planned again if the server refused its ETag.
func staleOnConflict(err error, what string, untouched bool) error {
	if !conflict(err) {
		return err
	}
	failure := stale(what)
	failure.Untouched = untouched
	return failure
}

func conflict(err error) bool { return api.StatusErrorCheck(err, http.StatusPreconditionFailed) }

// mark sets or removes keys of an instance.
func (at site) mark(ctx context.Context, name string, marks keys) error {
	return at.rewrite(ctx, instances.path(name), func(now *object) error {
		now.Config = marks.onto(now.Config, keepAll)
		return nil
	})
}

package project

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// maxWriteAttempts is how often Update reads an object again because something else has written it.
const maxWriteAttempts = 5

// Edit is a planned change to an object's settings.
type Edit struct {
	From *Object `json:"from"`
	To   *Object `json:"to"`
}

// Write makes the edit. The object's records may have changed since the plan, and are kept. Any other change makes
// the plan stale.
func (e *Edit) Write(ctx context.Context, client Client, path string) error {
	return client.Update(ctx, path, func(now *Object) error {
		for _, change := range Diff(e.From, now) {
			if !IsRecord(strings.TrimPrefix(change.Path, "config.")) {
				return Stale(e.From.Name)
			}
		}
		e.Replay(now)
		return nil
	})
}

// Replay gives an object the edit's settings. The object keeps its own records, except those that the edit changes.
func (e *Edit) Replay(now *Object) {
	config := maps.Clone(e.To.Config)
	for _, side := range []map[string]string{e.From.Config, now.Config} {
		for key := range side {
			edited := e.From.Config[key] != e.To.Config[key]
			if IsRecord(key) && !edited {
				SetKey(config, key, now.Config[key])
			}
		}
	}
	now.Config = config
	now.Content = e.To.Content
	now.Devices = e.To.Devices
	now.Profiles = e.To.Profiles
	now.Description = e.To.Description
	now.Ephemeral = e.To.Ephemeral
	now.Architecture = e.To.Architecture
}

// Update reads an object, changes it and writes it with its ETag. It starts again if the object changed in between.
func (c Client) Update(ctx context.Context, path string, change func(now *Object) error) error {
	for range maxWriteAttempts {
		now := &Object{}
		etag, err := c.Get(ctx, path, now)
		if err != nil {
			return err
		}
		if err := change(now); err != nil {
			return err
		}
		err = c.Send(ctx, lxdconn.Request{Method: http.MethodPut, Path: path, Body: now, ETag: etag})
		if !lxdconn.IsConflict(err) {
			return err
		}
	}
	return Stale(path)
}

// Stale is the failure of an apply that found something changed since the plan, and has changed nothing itself.
// The engine plans the resource again.
func Stale(what string) *modules.Failure {
	return &modules.Failure{
		Message:   what + " keeps being changed by something else",
		Stale:     true,
		Untouched: true,
	}
}

// StaleOnConflict gives Stale in place of an error with which the server refused an ETag.
func StaleOnConflict(err error, what string) error {
	if lxdconn.IsConflict(err) {
		return Stale(what)
	}
	return err
}

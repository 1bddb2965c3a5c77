package kubernetes

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"time"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// step is carried out from top to bottom.
type step struct {
	Writes   []jsontext.Value `json:"writes,omitempty"`
	Removals []removal        `json:"removals,omitempty"`
}

type removal struct {
	Object ref    `json:"object"`
	UID    string `json:"uid"`
}

// waitLimit is how long an apply may take, unless the resource has a `timeout`.
const waitLimit = 10 * time.Minute

// applier carries out the step of one resource.
type applier struct {
	*api
	touched bool
	// defined is when it last wrote a definition.
	defined time.Time
}

func applyAll(ctx context.Context, b batch) []modules.Result {
	var pool cluster.Pool
	return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
		client, err := pool.Open(it.Resource, it.Spec.Connection, it.Spec.Namespace, nil)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		ctx, cancel := b.Limit(ctx, waitLimit)
		defer cancel()
		a := &applier{api: newAPI(client)}
		err = a.run(ctx, &it.Step, it.Spec.Wait)
		if !a.touched {
			err = modules.Untouched(err)
		}
		return nil, err
	})
}

func (a *applier) run(ctx context.Context, s *step, waits bool) error {
	var awaited []ref
	for _, raw := range s.Writes {
		var o map[string]any
		if err := kubejson.Unmarshal(raw, &o); err != nil {
			return err
		}
		r := object(o).ref()
		if err := a.put(ctx, o); err != nil {
			return fmt.Errorf("cannot write %s: %w", r, err)
		}
		if waits {
			awaited = append(awaited, r)
		}
	}
	for _, r := range awaited {
		if err := a.awaitReady(ctx, r); err != nil {
			return err
		}
	}
	for _, doomed := range s.Removals {
		if err := a.delete(ctx, doomed, waits); err != nil {
			return fmt.Errorf("cannot remove %s: %w", doomed.Object, err)
		}
	}
	return nil
}

// put writes an object. After a definition it waits, since the server takes a moment to heed one.
func (a *applier) put(ctx context.Context, o object) error {
	e, err := a.served(ctx, o.ref())
	if err != nil {
		return err
	}
	err = await(ctx, "the cluster to heed a definition", func() (bool, error) {
		_, err := a.write(ctx, e, o, false)
		a.note(err)
		if mayNotFit(err) && time.Since(a.defined) < schemaDelay {
			return false, nil
		}
		return true, err
	})
	if err != nil || o.ref().groupKind() != definitionKind {
		return err
	}
	a.defined = time.Now()
	return a.awaitDefinition(ctx, o)
}

// schemaDelay is how long a server may go on judging objects by a definition's old schema. Nothing tells when it has stopped.
const schemaDelay = 5 * time.Second

// mayNotFit reports whether an error is one with which a server refuses an object that does not fit its schema.
func mayNotFit(err error) bool {
	return cluster.HasCode(err, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError)
}

// note records whether a request may have changed something. Only the server's refusal is sure not to have.
func (a *applier) note(err error) {
	isRefused := cluster.HasCode(err, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden,
		http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity)
	a.touched = a.touched || !isRefused
}

func (a *applier) served(ctx context.Context, r ref) (*endpoint, error) {
	e, err := a.findExact(ctx, r)
	if e == nil && err == nil {
		err = fmt.Errorf("the cluster does not serve the kind %s of %s", r.Kind, r.APIVersion)
	}
	return e, err
}

// awaitDefinition waits until the cluster serves each version of a kind.
func (a *applier) awaitDefinition(ctx context.Context, definition object) error {
	for _, version := range definition.list("spec", "versions") {
		r := definition.defined()
		r.APIVersion += version.text("name")
		err := await(ctx, "the cluster to serve "+r.APIVersion, func() (bool, error) {
			delete(a.endpoints, r.APIVersion)
			e, err := a.findExact(ctx, r)
			return e != nil || version["served"] != true, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) awaitReady(ctx context.Context, r ref) error {
	e, err := a.served(ctx, r)
	if err != nil {
		return err
	}
	return await(ctx, r.String()+" to be ready", func() (bool, error) {
		live, err := a.read(ctx, e, r)
		switch {
		case err != nil:
			return false, err
		case live == nil:
			return false, fmt.Errorf("%s was deleted before it was ready", r)
		case live.condition("Failed") == "True":
			return false, fmt.Errorf("%s has failed; `kubectl describe` shows why", r)
		}
		return live.isReady(), nil
	})
}

func (a *applier) delete(ctx context.Context, doomed removal, waits bool) error {
	e, err := a.served(ctx, doomed.Object)
	if err != nil {
		return err
	}
	err = a.remove(ctx, e, doomed.Object, doomed.UID)
	a.note(err)
	if err != nil || !waits {
		return err
	}
	return await(ctx, "it to be gone", func() (bool, error) {
		live, err := a.read(ctx, e, doomed.Object)
		return live.text("metadata", "uid") != doomed.UID, err
	})
}

// await asks until something holds, with ever longer pauses.
func await(ctx context.Context, what string, holds func() (bool, error)) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		done, err := holds()
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		case done || err != nil:
			return err
		}
		progress.Report(ctx, "waiting")
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// Package lxd holds the kinds for LXD servers: their settings, their images, their instances and what is inside those.
package lxd

import (
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Family lists the kinds, in the order of an export.
func Family() modules.Family {
	return modules.Family{
		Name: "lxd",
		Kinds: []modules.Kind{
			serverKind().define(), trustKind().define(),
			objectKind(projects).define(), objectKind(pools).define(), objectKind(networks).define(),
			objectKind(volumes).define(), objectKind(profiles).define(),
			imageKind().define(), instanceKind().define(), snapshotKind().define(), restartKind().define(),
			fileKind().define(), fetchKind().define(), commandKind().define(),
		},
		Connections: map[string]func() jsontext.Value{"lxd": schemas.Of("connection")},
		Facts:       facts,
	}
}

// located is a spec that says where its object is.
type located interface{ location() where }

// aliases are the kinds' names in Ansible and Salt.
var aliases = map[string][]string{
	"lxd.instance": {"lxd_container", "lxd.container", "lxd_container.present", "lxd_container.running"},
	"lxd.profile":  {"lxd_profile", "lxd_profile.present"},
	"lxd.image":    {"lxd_image.present"},
}

// work is the step of any kind.
type work[Step any] struct {
	// Enrol names a connection to enrol. Nothing could be read through it, so there is no Step.
	Enrol *string `json:"enrol,omitzero"`
	Step  Step    `json:"step,omitzero"`
}

// kind is a kind whose resources are each planned and applied at their site.
type kind[Spec located, Step any] struct {
	name    string
	actions []string
	prune   modules.Pruning
	check   func(at site, spec *Spec) modules.Checked
	plan    func(ctx context.Context, at site, spec *Spec, step *Step) (modules.Plan, error)
	apply   func(ctx context.Context, at site, spec *Spec, step *Step) (modules.Outputs, error)
	export  func(ctx context.Context, at site, names []string) ([]modules.Exported, error)
}

func (k kind[Spec, Step]) define() modules.Kind {
	type item = modules.Item[Spec, work[Step]]
	d := modules.Definition[Spec, work[Step]]{
		Info: modules.Info{Name: k.name, Schema: schemas.Of(k.name), Aliases: aliases[k.name], Actions: k.actions, Prune: k.prune},
		Check: func(it *item) modules.Checked {
			at := siteOf(nil, it.Resource, it.Spec.location())
			c := k.check(at, &it.Spec)
			at.check(&c)
			return c
		},
		Plan: func(ctx context.Context, b modules.Batch[Spec, work[Step]]) []modules.Plan {
			s := newSession(b.Env)
			defer s.close()
			return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
				plan, err := k.plan(ctx, siteOf(s, it.Resource, it.Spec.location()), &it.Spec, &it.Step.Step)
				if stranger, ok := errors.AsType[unenrolled](err); ok {
					it.Step = work[Step]{Enrol: &stranger.connection}
					return modules.Plan{Action: modules.Update, Prepares: true, Reason: stranger.Error()}, nil
				}
				if notice, ok := enrolled.LoadAndDelete(it.ID); ok {
					plan.Notice = joined(notice.(string), plan.Notice)
				}
				return plan, err
			})
		},
		Apply: func(ctx context.Context, b modules.Batch[Spec, work[Step]]) []modules.Result {
			s := newSession(b.Env)
			defer s.close()
			return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
				at := siteOf(s, it.Resource, it.Spec.location())
				if it.Step.Enrol != nil {
					return nil, enrol(ctx, at.through(*it.Step.Enrol))
				}
				return k.apply(ctx, at, &it.Spec, &it.Step.Step)
			})
		},
	}
	if k.export != nil {
		d.Export = func(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
			s := newSession(env)
			defer s.close()
			ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
			defer cancel()
			return k.export(ctx, siteOf(s, &modules.Resource{Connections: request.Connections}, where{Connection: request.Connection}), request.Names)
		}
	}
	return modules.Define(d)
}

// unenrolled is the error of reading through a connection that an apply must enrol first.
type unenrolled struct{ connection, server string }

func (u unenrolled) Error() string {
	return u.server + " does not trust the connection's certificate yet; an apply enrols it"
}

// enrolled holds, by resource id, the news of an enrolment for the plan that follows it.
var enrolled sync.Map

// enrol ends as stale, which has the resource planned again now that it can be read. Its object is untouched, so no watcher is triggered.
func enrol(ctx context.Context, at site) error {
	done, err := lxdconn.Enrol(ctx, at.spec)
	if err != nil {
		return modules.Untouched(err)
	}
	if done {
		enrolled.Store(at.ID, "enrolled the connection's certificate with "+at.server)
	}
	return &modules.Failure{Message: at.server + " accepted the certificate, but still does not trust it", Stale: true, Untouched: true}
}

func stale(what string) *modules.Failure {
	return &modules.Failure{Message: what + " keeps being changed by something else", Stale: true, Untouched: true}
}

func joined(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "; " + b
}

// facts describes the local server, if there is one.
func facts(ctx context.Context) map[string]jsontext.Value {
	ctx, cancel := context.WithTimeoutCause(ctx, 5*time.Second, fmt.Errorf("%s did not answer", lxdconn.LocalSocket()))
	defer cancel()
	s := newSession(modules.Env{})
	defer s.close()
	info, err := siteOf(s, &modules.Resource{}, where{}).info(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return map[string]jsontext.Value{"lxd": modules.JSON(map[string]string{"error": err.Error()})}
	}
	return map[string]jsontext.Value{"lxd": modules.JSON(struct {
		Version   string `json:"version"`
		Name      string `json:"name"`
		Clustered bool   `json:"clustered"`
	}{info.Environment.ServerVersion, info.Environment.ServerName, info.Environment.ServerClustered})}
}

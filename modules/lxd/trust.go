package lxd

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

var certificates = &class{noun: "trusted client", space: "lxd-trust:", collection: "certificates", global: true}

type trustSpec struct {
	where
	Name        string        `json:"name,omitempty"`
	State       modules.State `json:"state,omitempty"`
	Certificate string        `json:"certificate,omitempty"`
	Projects    []string      `json:"projects,omitzero"`
	Restricted  *bool         `json:"restricted,omitzero"`
}

type trustStep struct {
	// Old are the fingerprints of the entries that are changed, or removed if there is no New.
	Old  []string         `json:"old,omitempty"`
	ETag string           `json:"etag,omitempty"`
	New  *api.Certificate `json:"new,omitzero"`
}

func trustKind() kind[trustSpec, trustStep] {
	return kind[trustSpec, trustStep]{name: "lxd.trust", prune: modules.PruneDeletes, check: checkTrust, plan: planTrust, apply: applyTrust, export: exportTrust}
}

func checkTrust(at site, spec *trustSpec) modules.Checked {
	c := modules.Checked{Object: at.key(certificates, spec.Name), Absent: spec.State.Absent()}
	if spec.Certificate == "" && !at.Waits("certificate") && !c.Absent {
		c.Refuse("", "give the client's `certificate`; only a removal can go by `name` alone")
	}
	if spec.Projects != nil && spec.Restricted != nil && !*spec.Restricted {
		c.Refuse("restricted", "`projects` restricts the client, so it cannot go with `restricted: false`")
	}
	if at.needPEM(&c, spec.Certificate); !c.Absent {
		for _, project := range spec.Projects {
			at.need(&c, projects, project)
		}
	}
	return c
}

// trusted lists the certificates of every type, by name.
func (at site) trusted(ctx context.Context) ([]api.Certificate, error) {
	var all []api.Certificate
	_, err := at.in("").get(ctx, "certificates?recursion=1", &all)
	slices.SortFunc(all, func(a, b api.Certificate) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	return all, err
}

func (at site) clients(ctx context.Context) ([]api.Certificate, error) {
	all, err := at.trusted(ctx)
	return slices.DeleteFunc(all, func(c api.Certificate) bool { return c.Type != api.CertificateTypeClient }), err
}

func planTrust(ctx context.Context, at site, spec *trustSpec, step *trustStep) (modules.Plan, error) {
	all, err := at.clients(ctx)
	if err != nil {
		return modules.Plan{}, err
	}
	text, err := at.readPEM(ctx, "certificate", spec.Certificate)
	if errors.Is(err, content.ErrUnknown) || at.Waits("certificate") {
		return modules.Plan{Action: modules.Deferred, Reason: "its certificate is not known yet"}, nil
	} else if err != nil {
		return modules.Plan{}, err
	}
	fingerprint, err := shared.CertFingerprintStr(text)
	if err != nil && spec.Certificate != "" {
		return modules.Plan{}, modules.Fail("certificate", "the certificate is not in PEM form: %v", err)
	}
	// An entry is known by its certificate; failing that, by its name, and it then gets the new certificate.
	found := slices.DeleteFunc(slices.Clone(all), func(c api.Certificate) bool { return c.Fingerprint != fingerprint })
	if len(found) == 0 && (fingerprint == "" || !spec.State.Absent()) {
		found = slices.DeleteFunc(all, func(c api.Certificate) bool { return c.Name != spec.Name })
	}
	var plan modules.Plan
	for _, entry := range found {
		step.Old = append(step.Old, entry.Fingerprint)
		plan.Action, plan.Changes = modules.Delete, append(plan.Changes, modules.Removed("certificate", entry.Fingerprint))
	}
	if spec.State.Absent() {
		return plan, nil
	}
	live := api.Certificate{Type: api.CertificateTypeClient}
	switch plan.Action = modules.Create; len(found) {
	case 0:
	case 1:
		live, plan.Action = found[0], modules.Update
	default:
		return plan, modules.Fail("name", "%d clients are named %s, and none has this certificate; to remove them all, apply it once with only its `name` and `state: absent`", len(found), spec.Name)
	}
	want := live
	want.Name, want.Certificate, want.Fingerprint = spec.Name, text, fingerprint
	if spec.Projects != nil {
		want.Projects, want.Restricted = spec.Projects, true
	} else if spec.Restricted != nil {
		if want.Restricted = *spec.Restricted; !want.Restricted {
			want.Projects = []string{} // LXD 6 refuses them without a restriction
		}
	}
	if plan.Changes = keyDifferences("", trustFields(live), trustFields(want)); plan.Changes == nil {
		return modules.Plan{}, nil
	}
	for _, project := range spec.Projects {
		if _, err := at.existing(ctx, "projects", projects, project); err != nil {
			return plan, err
		}
	}
	if step.New = &want; plan.Action == modules.Update {
		step.ETag, err = at.in("").get(ctx, certificates.path(live.Fingerprint), &live)
	}
	return plan, err
}

func trustFields(c api.Certificate) map[string]string {
	if c.Fingerprint == "" {
		return nil
	}
	return keys{
		"name": c.Name, "certificate": c.Fingerprint, "restricted": strconv.FormatBool(c.Restricted),
		"projects": strings.Join(slices.Compact(slices.Sorted(slices.Values(c.Projects))), ", "),
	}.onto(nil, keepAll)
}

func applyTrust(ctx context.Context, at site, _ *trustSpec, step *trustStep) (modules.Outputs, error) {
	at = at.in("")
	switch {
	case step.New == nil:
		var err error
		for _, fingerprint := range step.Old {
			err = errors.Join(err, at.do(ctx, http.MethodDelete, certificates.path(fingerprint), nil))
		}
		return nil, err
	case step.Old == nil:
		parsed, err := shared.ParseCert([]byte(step.New.Certificate))
		if err != nil {
			return nil, modules.Untouched(err)
		}
		step.New.Certificate = base64.StdEncoding.EncodeToString(parsed.Raw)
		return nil, at.do(ctx, http.MethodPost, certificates.collection, step.New)
	}
	err := at.send(ctx, lxdconn.Request{Method: http.MethodPut, Path: certificates.path(step.Old[0]), Body: step.New.Writable(), ETag: step.ETag})
	return nil, staleOnConflict(err, "the client "+step.New.Name, true)
}

func exportTrust(ctx context.Context, at site, names []string) ([]modules.Exported, error) {
	all, err := at.trusted(ctx)
	if err != nil {
		return nil, err
	}
	var out []modules.Exported
	pick, taken := newPicker(names), map[string]bool{}
	for _, entry := range all {
		switch {
		case entry.Type == api.CertificateTypeServer || !pick.wants(at, entry.Name): // the cluster's members are named with the server
		case entry.Type != api.CertificateTypeClient || entry.Name == "":
			out = append(out, omission("the %s certificate %s", entry.Type, cmp.Or(entry.Name, entry.Fingerprint)))
		case taken[entry.Name]:
			out = append(out, modules.Exported{Note: "Another client is named " + entry.Name + ", and is left out: " + entry.Fingerprint + "."})
		default:
			taken[entry.Name] = true
			spec := trustSpec{where: at.where(), Name: entry.Name, Certificate: entry.Certificate, Restricted: &entry.Restricted}
			if entry.Restricted {
				spec.Projects, spec.Restricted = append([]string{}, entry.Projects...), nil
			}
			out = append(out, modules.Exported{ID: "trust-" + spec.Name, Object: at.key(certificates, spec.Name), Spec: modules.JSON(spec)})
		}
	}
	return out, pick.missing(certificates.noun)
}

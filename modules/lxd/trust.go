package lxd

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type trustSpec struct {
	project.Location
	Name        string        `json:"name,omitempty"`
	State       modules.State `json:"state,omitempty"`
	Certificate string        `json:"certificate,omitempty"`
	Projects    []string      `json:"projects,omitzero"`
	Restricted  *bool         `json:"restricted,omitzero"`
}

// trustStep either deletes entries, or writes one.
type trustStep struct {
	// Delete are fingerprints.
	Delete []string         `json:"delete,omitempty"`
	Want   *api.Certificate `json:"want,omitzero"`
	// Replaces and ETag are the fingerprint and the ETag of the entry that becomes Want, if there is one.
	Replaces string `json:"replaces,omitempty"`
	ETag     string `json:"etag,omitempty"`
}

func trustKind() modules.Kind {
	return project.Definition[trustSpec, trustStep]{
		Info:   modules.Info{Name: project.Certificates.Kind, Prune: modules.PruneDeletes},
		Check:  checkTrust,
		Plan:   planTrust,
		Apply:  applyTrust,
		Export: exportTrust,
	}.Define(schemas)
}

// liftsRestriction reports whether the spec says `restricted: false`.
func (s *trustSpec) liftsRestriction() bool { return s.Restricted != nil && !*s.Restricted }

func checkTrust(client project.Client, spec *trustSpec) modules.Checked {
	checked := modules.Checked{Object: client.Key(project.Certificates, spec.Name), Absent: spec.State.Absent()}
	hasCertificate := spec.Certificate != "" || client.Resource.Waits("certificate")
	if !hasCertificate && !checked.Absent {
		checked.Refuse("", "give the client's `certificate`; only a removal can go by `name` alone")
	}
	if spec.Projects != nil && spec.liftsRestriction() {
		checked.Refuse("restricted", "`projects` restricts the client, so it cannot go with `restricted: false`")
	}
	client.NeedPEM(&checked, spec.Certificate)
	if checked.Absent {
		return checked
	}
	for _, name := range spec.Projects {
		client.Need(&checked, project.Projects, name)
	}
	return checked
}

// listTrusted lists the certificates of every type, sorted by name.
func listTrusted(ctx context.Context, client project.Client) (all []api.Certificate, err error) {
	err = client.InDefault().Read(ctx, func(lxd lxdconn.API) (err error) {
		all, err = lxd.GetCertificates()
		return err
	})
	slices.SortFunc(all, func(a, b api.Certificate) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	return all, err
}

// pickClients gives the clients' certificates that match.
func pickClients(all []api.Certificate, matches func(api.Certificate) bool) []api.Certificate {
	var picked []api.Certificate
	for _, entry := range all {
		if entry.Type == api.CertificateTypeClient && matches(entry) {
			picked = append(picked, entry)
		}
	}
	return picked
}

func planTrust(ctx context.Context, client project.Client, spec *trustSpec, step *trustStep) (modules.Plan, error) {
	all, err := listTrusted(ctx, client)
	if err != nil {
		return modules.Plan{}, err
	}
	text, err := client.ReadPEM(ctx, "certificate", spec.Certificate)
	if errors.Is(err, content.ErrUnknown) || client.Resource.Waits("certificate") {
		return modules.Plan{Action: modules.Deferred, Reason: "its certificate is not known yet"}, nil
	}
	if err != nil {
		return modules.Plan{}, err
	}
	fingerprint, err := shared.CertFingerprintStr(text)
	if err != nil && spec.Certificate != "" {
		return modules.Plan{}, modules.Fail("certificate", "the certificate is not in PEM form: %v", err)
	}
	byCertificate := pickClients(all, func(entry api.Certificate) bool { return entry.Fingerprint == fingerprint })
	byName := pickClients(all, func(entry api.Certificate) bool { return entry.Name == spec.Name })
	switch {
	case spec.State.Absent() && fingerprint != "":
		return planTrustRemoval(byCertificate, step), nil
	case spec.State.Absent():
		return planTrustRemoval(byName, step), nil
	}

	// An entry is known by its certificate. Failing that it is known by its name, and then gets the new certificate.
	found := byCertificate
	if found == nil {
		found = byName
	}
	if len(found) > 1 {
		return modules.Plan{}, modules.Fail("name",
			"%d clients are named %s, and none has this certificate; to remove them all, apply it once with only its `name` and `state: absent`",
			len(found), spec.Name)
	}
	live := api.Certificate{Type: api.CertificateTypeClient}
	if found != nil {
		live = found[0]
	}
	want := spec.applyTo(live)
	want.Certificate = text
	want.Fingerprint = fingerprint
	return planTrustWrite(ctx, client, spec, live, want, step)
}

func planTrustRemoval(entries []api.Certificate, step *trustStep) modules.Plan {
	var plan modules.Plan
	for _, entry := range entries {
		step.Delete = append(step.Delete, entry.Fingerprint)
		plan.Action = modules.Delete
		plan.Changes = append(plan.Changes, modules.Removed("certificate", entry.Fingerprint))
	}
	return plan
}

// applyTo gives an entry with the spec's name and restriction.
func (s *trustSpec) applyTo(entry api.Certificate) api.Certificate {
	entry.Name = s.Name
	switch {
	case s.Projects != nil:
		entry.Restricted = true
		entry.Projects = s.Projects
	case s.liftsRestriction():
		entry.Restricted = false
		entry.Projects = []string{} // LXD 6 refuses them without a restriction
	case s.Restricted != nil:
		entry.Restricted = true
	}
	return entry
}

// planTrustWrite plans the wanted entry. The live one has no fingerprint if there is none.
func planTrustWrite(ctx context.Context, client project.Client, spec *trustSpec, live, want api.Certificate, step *trustStep) (modules.Plan, error) {
	changes := project.DiffKeys("", trustFields(live), trustFields(want))
	if changes == nil {
		return modules.Plan{}, nil
	}
	for _, name := range spec.Projects {
		if _, err := client.Require(ctx, "projects", project.Projects, name); err != nil {
			return modules.Plan{}, err
		}
	}
	step.Want = &want
	if live.Fingerprint == "" {
		return modules.Plan{Action: modules.Create, Changes: changes}, nil
	}
	step.Replaces = live.Fingerprint
	err := client.InDefault().Read(ctx, func(lxd lxdconn.API) (err error) {
		_, step.ETag, err = lxd.GetCertificate(live.Fingerprint)
		return err
	})
	return modules.Plan{Action: modules.Update, Changes: changes}, err
}

// trustFields is an entry as a plan shows it, without the fields that are empty.
func trustFields(entry api.Certificate) map[string]string {
	if entry.Fingerprint == "" {
		return nil
	}
	projects := slices.Compact(slices.Sorted(slices.Values(entry.Projects)))
	return project.Keys{
		"name":        entry.Name,
		"certificate": entry.Fingerprint,
		"restricted":  strconv.FormatBool(entry.Restricted),
		"projects":    strings.Join(projects, ", "),
	}.ApplyTo(nil)
}

func applyTrust(ctx context.Context, client project.Client, _ *trustSpec, step *trustStep) (modules.Outputs, error) {
	client = client.InDefault()
	switch {
	case step.Want == nil:
		return nil, deleteCertificates(ctx, client, step.Delete)
	case step.Replaces == "":
		return nil, addCertificate(ctx, client, step.Want)
	}
	err := client.Write(ctx, func(lxd lxdconn.API) error {
		return lxd.UpdateCertificate(step.Replaces, step.Want.Writable(), step.ETag)
	})
	return nil, project.StaleOnConflict(err, "the client "+step.Want.Name)
}

// deleteCertificates goes on after a failure, so that as few as possible stay trusted.
func deleteCertificates(ctx context.Context, client project.Client, fingerprints []string) error {
	var errs []error
	for _, fingerprint := range fingerprints {
		err := client.Write(ctx, func(lxd lxdconn.API) error { return lxd.DeleteCertificate(fingerprint) })
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func addCertificate(ctx context.Context, client project.Client, want *api.Certificate) error {
	parsed, err := shared.ParseCert([]byte(want.Certificate))
	if err != nil {
		return modules.Untouched(err)
	}
	request := api.CertificatesPost{
		Name:        want.Name,
		Type:        want.Type,
		Restricted:  want.Restricted,
		Projects:    want.Projects,
		Certificate: base64.StdEncoding.EncodeToString(parsed.Raw),
	}
	return client.Write(ctx, func(lxd lxdconn.API) error { return lxd.CreateCertificate(request) })
}

func exportTrust(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	trusted, err := listTrusted(ctx, client)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	selection := project.Select(names)
	taken := map[string]bool{}
	for _, entry := range trusted {
		isClusterMember := entry.Type == api.CertificateTypeServer // those are named with the server
		if isClusterMember || !selection.Match(client, entry.Name) {
			continue
		}
		switch {
		case entry.Type != api.CertificateTypeClient || entry.Name == "":
			all = append(all, project.Omission("the %s certificate %s", entry.Type, cmp.Or(entry.Name, entry.Fingerprint)))
		case taken[entry.Name]:
			all = append(all, modules.Exported{Note: "Another client is named " + entry.Name + ", and is left out: " + entry.Fingerprint + "."})
		default:
			taken[entry.Name] = true
			all = append(all, exportClient(client, entry))
		}
	}
	return all, selection.RequireFound(project.Certificates.Noun)
}

func exportClient(client project.Client, entry api.Certificate) modules.Exported {
	spec := trustSpec{Location: client.Location(), Name: entry.Name, Certificate: entry.Certificate}
	if entry.Restricted {
		spec.Projects = append([]string{}, entry.Projects...) // a nil list would be left out
	} else {
		spec.Restricted = new(false)
	}
	return modules.Exported{
		ID:     "trust-" + entry.Name,
		Object: client.Key(project.Certificates, entry.Name),
		Spec:   modules.JSON(spec),
	}
}

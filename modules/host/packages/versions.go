package packages

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// chooseVersions makes targets of the lookups of resources that share their options, with one question to the index.
func (p *planner) chooseVersions(ctx context.Context, group []*draft) {
	var names []string
	for _, d := range group {
		names = append(names, d.lookups...)
	}
	if names == nil {
		return
	}
	offers, indexErr := p.manager.Offers(ctx, p.env, group[0].options(), names)
	refreshed, warnings := p.manager.Refreshed(p.env)
	for _, d := range group {
		if d.lookups == nil || d.plan.Error != nil {
			continue
		}
		lookupErr := indexErr
		for _, name := range d.lookups {
			err := p.chooseVersion(d, name, offers)
			lookupErr = cmp.Or(lookupErr, err)
		}
		dependsOnIndex := lookupErr != nil || d.Step.Targets != nil || d.Spec.latest()
		switch {
		case refreshed && lookupErr != nil:
			d.plan.Error = modules.AsFailure(lookupErr)
			d.plan.Error.Missing = missingPackage
			d.plan.Error.Output = cmp.Or(d.plan.Error.Output, warnings)
		case refreshed && warnings != "":
			d.plan.Notice = "the package index could be refreshed only in part: " + warnings
		case !refreshed && dependsOnIndex:
			p.refreshIfDue(d, lookupErr)
		}
	}
}

// chooseVersion adds the target for a name, if it needs one. It fails if the index has no version that fits.
func (p *planner) chooseVersion(d *draft, name string, offers map[string]Offer) error {
	s := &d.Spec
	have := p.inventory.Packages[name]
	offer, known := offers[name]
	upgrades := s.latest() && have.present()
	version := offer.Candidate
	if upgrades {
		version = offer.Upgrade
	}
	virtual := len(offer.Versions) == 0 && s.Version == "" && have.Broken == ""
	provided := p.providers[name] != nil || have.present()
	finishesInstall := have.Broken != "" && !s.latest() && satisfies(p.manager, have.Version, s.Version)
	switch {
	case virtual && provided:
		return nil
	case !known:
		return p.failWithAdvice(NotInIndex, name, "the package index has no package "+name)
	case virtual:
		// The manager chooses the provider, or says which there are.
	case finishesInstall:
		version = have.Version
	case version == "" && s.Version == "":
		return p.failWithAdvice(NoCandidate, name, "no version of "+name+" can be installed")
	case version == "" || !satisfies(p.manager, version, s.Version):
		newest, err := p.newestAllowed(name, offer, s.Version)
		if err != nil {
			return err
		}
		version = newest
	case upgrades && p.manager.Compare(version, slices.MaxFunc(have.Versions(), p.manager.Compare)) <= 0:
		return nil
	}
	p.addTarget(d, Target{Name: name, Version: version, Arch: offer.Archs[version]})
	return nil
}

// newestAllowed gives the newest version on offer that a declared one allows.
func (p *planner) newestAllowed(name string, offer Offer, declared string) (string, error) {
	allowed := slices.DeleteFunc(slices.Clone(offer.Versions), func(version string) bool {
		return !satisfies(p.manager, version, declared)
	})
	if len(allowed) == 0 {
		offered := cmp.Or(strings.Join(offer.Versions, ", "), "none")
		return "", modules.Fail("version", "the package index has no version %s of %s; it has %s", declared, name, offered)
	}
	return slices.MaxFunc(allowed, p.manager.Compare), nil
}

func (p *planner) failWithAdvice(obstacle Obstacle, name, message string) error {
	advice := p.manager.Advise(obstacle, name)
	if advice != "" {
		message += "; " + advice
	}
	return modules.Fail("name", "%s", message)
}

// refreshIfDue replaces a plan with a refresh of the index, if that is outdated or could not answer a lookup.
func (p *planner) refreshIfDue(d *draft, lookupErr error) {
	reason, err := p.manager.Outdated(p.env, d.Spec.indexMaxAge())
	if err != nil {
		d.plan.Error = modules.AsFailure(err)
		return
	}
	if reason == "" && lookupErr != nil {
		reason = lookupErr.Error()
	}
	if reason == "" || d.plan.Error != nil {
		return
	}
	*d.plan = modules.Plan{
		Action:   modules.Update,
		Prepares: true,
		Reason:   "an apply refreshes the package index first, since " + reason,
	}
	d.Step = step{Refresh: true}
}

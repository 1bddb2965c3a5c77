package pip

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// latest is the state that upgrades, and is shown for a version that pip cannot be asked for yet.
const latest = "latest"

// firstWithReport is the first version of pip that can say what it would install.
const firstWithReport = "22.2"

// planUpgrade has pip say what it would install, and then holds it to those versions.
func (d *draft) planUpgrade(ctx context.Context, wanted []requirement) error {
	if len(wanted) == 0 {
		return nil
	}
	if !d.canAsk(wanted) {
		d.assumeUpgrade(wanted)
		return nil
	}
	d.Plan.Guarded = d.NoExec
	if d.NoExec {
		d.Plan.Action = modules.Deferred
		d.Plan.Reason = "pip was not asked for newer versions"
		return nil
	}
	chosen, err := d.ask(ctx, wanted)
	if err != nil {
		return err
	}
	d.Plan.Probed = true
	for _, c := range chosen {
		name := canonicalName(c.Metadata.Name)
		found, _ := d.find(name)
		d.Install(name, found.Version, c.Metadata.Version)
		// A file with hashes allows no requirement without one.
		if d.Spec.Requirements == "" {
			d.Step.Arguments = append(d.Step.Arguments, name+"=="+c.Metadata.Version)
		}
	}
	return nil
}

// canAsk reports whether pip is there, and would see all that its answer rests on.
func (d *draft) canAsk(wanted []requirement) bool {
	isPending := func(r requirement) bool {
		_, pending := d.Pending.Get(d.Spec.keyOf(r.name))
		return pending
	}
	wheelsArePending := path.IsAbs(d.Spec.FindLinks) && d.HasPendingIn(path.Clean(d.Spec.FindLinks))
	_, userIsPending := d.Pending.Get("user:" + d.Spec.User)
	inputIsPending := wheelsArePending || userIsPending || d.IsPending(d.Spec.Constraints)
	pip, hasPip := d.live.packages["pip"]
	isOnDisk := hasPip && !d.IsPending(pip.Path)
	return isOnDisk && !inputIsPending && !slices.ContainsFunc(wanted, isPending)
}

// assumeUpgrade shows what is sure to be installed. Whether the rest is up to date cannot be known yet.
func (d *draft) assumeUpgrade(wanted []requirement) {
	for _, r := range wanted {
		found, isThere := d.find(r.name)
		if !isThere || !r.isMetBy(found.Version) {
			d.Install(r.name, found.Version, cmp.Or(r.shownVersion(), latest))
		}
	}
	if d.Plan.Changes == nil {
		d.Plan.Action = modules.Deferred
		d.Plan.Reason = "pip cannot be asked for newer versions yet"
	}
}

// choice is an entry of pip's report.
type choice struct {
	Metadata struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	} `json:"metadata"`
}

func (d *draft) ask(ctx context.Context, wanted []requirement) ([]choice, error) {
	own := d.live.packages["pip"].Version
	if parseVersion(own).compare(parseVersion(firstWithReport)) < 0 {
		return nil, modules.Fail("state", "pip %s cannot say what it would upgrade; first declare `name: pip>=%s` there", own, firstWithReport)
	}
	if err := d.checkOwner(ctx); err != nil {
		return nil, err
	}
	arguments := append([]string{"install", "--dry-run", "--quiet", "--no-cache-dir", "--report=-"}, d.Spec.options()...)
	for _, r := range wanted {
		arguments = append(arguments, r.String())
	}
	out, err := run(ctx, d.View, &d.Spec, d.Spec.pipsPython(), "pip", arguments...)
	if err != nil {
		return nil, err
	}
	var report struct {
		Install []choice `json:"install"`
	}
	if err := json.Unmarshal(out, &report); err != nil {
		return nil, modules.Fail("state", "pip's report of what it would upgrade cannot be read: %v", err)
	}
	slices.SortFunc(report.Install, func(a, b choice) int {
		return strings.Compare(canonicalName(a.Metadata.Name), canonicalName(b.Metadata.Name))
	})
	return report.Install, nil
}

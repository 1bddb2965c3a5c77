package project

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

// stampLayout ends the name of a timestamped snapshot. It is in UTC, so names sort by age.
const stampLayout = "20060102-150405.000"

// Series is the fields that declare one snapshot with a Name, or else timestamped ones. It knows nothing of what they
// are snapshots of.
type Series struct {
	Name   string           `json:"name,omitempty"`
	State  modules.State    `json:"state,omitempty"`
	Every  modules.Duration `json:"every,omitzero"`
	Keep   int              `json:"keep,omitzero"`
	Prefix string           `json:"prefix,omitempty"`
}

// SeriesStep takes a snapshot, and only then deletes others.
type SeriesStep struct {
	Take   bool     `json:"take,omitzero"`
	Delete []string `json:"delete,omitempty"`
}

// prefix starts the names of the resource's own timestamped snapshots.
func (s *Series) prefix(client Client) string {
	if s.Prefix != "" {
		return s.Prefix + "-"
	}
	id := regexp.MustCompile(`[^\w.-]+`).ReplaceAllString(client.Resource.ID, "_")
	return "trueup-" + strings.Trim(id, "_") + "-"
}

// Pattern is the name of the snapshot, or stands for those of the whole series.
func (s *Series) Pattern(client Client) string {
	if s.Name != "" {
		return s.Name
	}
	return s.prefix(client) + "*"
}

// NextName is the name of a snapshot that is taken now.
func (s *Series) NextName(client Client) string {
	if s.Name != "" {
		return s.Name
	}
	return s.prefix(client) + time.Now().UTC().Format(stampLayout)
}

// CheckSeries refuses names that the server would, and a series that would never be added to.
func (s *Series) CheckSeries(client Client, class *Class, checked *modules.Checked) {
	class.CheckName(checked, "name", cmp.Or(s.Name, s.Prefix))
	if s.Name != "" {
		class.CheckLength(checked, "name", s.Name, "")
		return
	}
	class.CheckLength(checked, "prefix", s.prefix(client), stampLayout)
	scheduled := s.Every != 0 || client.Resource.Waits("every")
	if !scheduled && !checked.Absent {
		checked.NeedsTrigger = "a snapshot must say when it is taken: give it a `name`, `every` or a `watch`"
	}
}

// PlanSeries plans against the sorted names of the snapshots that there are. KeyOf gives the key for a name.
func (s *Series) PlanSeries(client Client, existing []string, keyOf func(name string) string) (modules.Plan, SeriesStep) {
	own, newest := s.pickOwn(client, existing)
	triggered := len(client.Resource.Triggers) > 0
	plan := modules.Plan{}
	step := SeriesStep{}
	switch {
	case s.State.Absent():
		step.Delete = own
	case s.Name != "":
		step.Take = own == nil
		plan.Outputs = modules.Outputs{"name": modules.JSON(s.Name)}
		if !step.Take && triggered {
			plan.Notice = "the snapshot exists, and is never overwritten; leave `name` out for a new one at each trigger"
		}
	case triggered || s.isDue(newest):
		step = SeriesStep{Take: true, Delete: s.expired(own, 1)}
		plan.Reason = "its name is the prefix and the time at which it is taken"
	default:
		step.Delete = s.expired(own, 0)
		plan.Outputs = modules.Outputs{"name": modules.JSON(lastOf(own))}
	}
	s.showStep(client, step, keyOf, &plan)
	return plan, step
}

func (s *Series) isDue(newest time.Time) bool {
	return s.Every > 0 && time.Since(newest) >= time.Duration(s.Every)
}

func lastOf(names []string) string {
	if names == nil {
		return ""
	}
	return names[len(names)-1]
}

// showStep gives a plan the action, the changes and the effects of a step.
func (s *Series) showStep(client Client, step SeriesStep, keyOf func(name string) string, plan *modules.Plan) {
	switch {
	case step.Take:
		plan.Action = modules.Create
		plan.Changes = []modules.Change{modules.Added("name", s.Name)}
		if s.Name == "" {
			plan.Changes = []modules.Change{modules.Added("prefix", s.prefix(client))}
		}
		plan.Effects = []modules.Effect{{Key: keyOf(s.Pattern(client))}}
	case len(step.Delete) == 0:
	case s.State.Absent():
		plan.Action = modules.Delete
	default:
		plan.Action = modules.Update
	}
	for _, name := range step.Delete {
		plan.Changes = append(plan.Changes, modules.Removed("snapshots."+name, "present"))
		plan.Effects = append(plan.Effects, Gone(keyOf(name)))
	}
	for i := range plan.Changes {
		plan.Changes[i].WriteOnly = step.Take && s.Name == "" // the next may be due by the time this one is read back
	}
}

// pickOwn gives the resource's snapshots, oldest first, and the time of the newest timestamped one that is not in
// the future.
func (s *Series) pickOwn(client Client, existing []string) (names []string, newest time.Time) {
	if s.Name != "" {
		if slices.Contains(existing, s.Name) {
			names = []string{s.Name}
		}
		return names, newest
	}
	prefix := s.prefix(client)
	for _, name := range existing {
		stamp, hasPrefix := strings.CutPrefix(name, prefix)
		taken, err := time.Parse(stampLayout, stamp)
		if !hasPrefix || err != nil {
			continue
		}
		names = append(names, name)
		if time.Until(taken) < time.Minute {
			newest = taken
		}
	}
	return names, newest
}

// expired picks the oldest snapshots that go beyond `keep` once some more have been added.
func (s *Series) expired(own []string, added int) []string {
	if s.Keep == 0 {
		return nil
	}
	return own[:max(len(own)+added-s.Keep, 0)]
}

// Rotates reports whether a snapshot is one of a series, or one that the server lets expire. If it were declared by its name,
// it would be taken again once it has gone.
func Rotates(name string, snapshot *Object) bool {
	stamp := name[max(len(name)-len(stampLayout), 0):]
	_, err := time.Parse(stampLayout, stamp)
	expires := snapshot != nil && !snapshot.ExpiresAt.IsZero()
	return err == nil || expires
}

// RotationNote takes the place of the snapshots that rotate in the export of an instance's or a volume's. It is nil if there are none.
func (l Listed) RotationNote(class *Class, names []string) []modules.Exported {
	if names == nil {
		return nil
	}
	note := fmt.Sprintf("Left out, since they rotate or expire: the snapshots %s of the %s %s.", strings.Join(names, ", "), class.Noun, l.Client.ExportName(l.Name))
	return []modules.Exported{{Note: note}}
}

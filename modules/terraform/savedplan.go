package terraform

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
)

// savedPlan is what `show -json` says of a plan. It holds secrets in the clear.
type savedPlan struct {
	Format        string                    `json:"format_version"`
	Version       string                    `json:"terraform_version"`
	Variables     map[string]jsontext.Value `json:"variables"`
	Configuration jsontext.Value            `json:"configuration"`
	Resources     []resourceChange          `json:"resource_changes"`
	Outputs       map[string]change         `json:"output_changes"`
	Invocations   []invocation              `json:"action_invocations"`
	Planned       struct {
		Outputs map[string]struct {
			Sensitive bool `json:"sensitive"`
		} `json:"outputs"`
	} `json:"planned_values"`

	hasWork bool
}

// invocation is a provider's action, which a resource's change sets off.
type invocation struct {
	Address string `json:"address"`
	Trigger struct {
		Resource string `json:"triggering_resource_address"`
	} `json:"lifecycle_action_trigger"`
}

type variable struct {
	Sensitive bool `json:"sensitive"`
	Ephemeral bool `json:"ephemeral"`
}

// declared gives the root module's variables.
func (p *savedPlan) declared() map[string]variable {
	var configuration struct {
		Root struct {
			Variables map[string]variable `json:"variables"`
		} `json:"root_module"`
	}
	_ = json.Unmarshal(p.Configuration, &configuration) // A configuration that cannot be decoded declares none.
	return configuration.Root.Variables
}

// digest covers what decides an apply but shows in no change, such as a provider's region or a provisioner's command.
func (p *savedPlan) digest() string {
	values := map[string]jsontext.Value{"": p.Configuration}
	for name, v := range p.declared() {
		if !v.Sensitive && !v.Ephemeral {
			values[name] = p.Variables[name]
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(modules.JSON(values)))
}

// takesVariables reports whether the binary accepts variables beside a saved plan, which holds no ephemeral ones. Older ones refuse them.
func (p *savedPlan) takesVariables(isTofu bool) bool {
	var major, minor int
	_, _ = fmt.Sscanf(p.Version, "%d.%d", &major, &minor) // What has no version counts as old.
	firstMinor := 10
	if isTofu {
		firstMinor = 11
	}
	return major > 1 || minor >= firstMinor
}

type resourceChange struct {
	Address  string `json:"address"`
	Previous string `json:"previous_address"`
	Deposed  string `json:"deposed"`
	Reason   string `json:"action_reason"`
	Change   change `json:"change"`
}

func (r *resourceChange) name() string {
	if r.Deposed != "" {
		return r.Address + " (deposed " + r.Deposed + ")"
	}
	return r.Address
}

// withoutKeys hides the `for_each` keys in addresses, which a stack may have made from a secret.
func withoutKeys(text string) string {
	return instanceKey().ReplaceAllLiteralString(text, "["+hidden+"]")
}

var instanceKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\["(\\.|[^"\\])*"\]`) })

// destroyed words each deletion and replacement.
func (p *savedPlan) destroyed() (lost []string) {
	for _, r := range p.Resources {
		if slices.Contains(r.Change.Actions, "delete") {
			lost = append(lost, r.Change.verb()+" "+r.name())
		}
	}
	return lost
}

// describe gives the plan as ours, and its outline. That leaves out values, of which some, such as a time, differ in every plan.
func (p *savedPlan) describe(absent bool) (plan modules.Plan, outline []string) {
	for _, r := range p.Resources {
		verb := r.Change.verb()
		if verb == opens {
			continue
		}
		changes := r.changes()
		if changes != nil {
			plan.Changes = append(plan.Changes, changes...)
			outline = append(outline, verb+" "+r.name())
		}
	}
	var invoked []string
	for _, action := range p.Invocations {
		invoked = append(invoked, action.Address+" for "+action.Trigger.Resource)
	}
	for _, name := range slices.Sorted(slices.Values(invoked)) {
		plan.Changes = append(plan.Changes, modules.Added(name, "invoke"))
	}
	p.describeOutputs(&plan)
	switch {
	case !p.hasWork:
		plan.Action = modules.None
		plan.Changes = nil
		return plan, nil
	case absent:
		plan.Action = modules.Delete
	case p.destroyed() != nil:
		// This is the action that `protect` refuses.
		plan.Action = modules.Replace
	case p.onlyCreates():
		plan.Action = modules.Create
	default:
		plan.Action = modules.Update
	}
	if plan.Changes == nil {
		plan.Changes = []modules.Change{modules.Added("state", "updated, with no change to any resource")}
	}
	for _, c := range plan.Changes {
		outline = append(outline, c.Path)
	}
	return plan, append(outline, p.digest())
}

// opens is the verb of an ephemeral resource, which every plan of its stack has.
const opens = "open"

// describeOutputs adds the stack's outputs to a plan: their changes, and the values that are known.
func (p *savedPlan) describeOutputs(plan *modules.Plan) {
	plan.Outputs = modules.Outputs{}
	for _, name := range slices.Sorted(maps.Keys(p.Outputs)) {
		output := p.Outputs[name]
		if p.Planned.Outputs[name].Sensitive || anyTrue(output.AfterSensitive) {
			plan.SecretOutputs = append(plan.SecretOutputs, name)
			output.AfterSensitive = jsontext.Value("true")
		}
		verb := output.verb()
		if verb != "no-op" {
			plan.Changes = append(plan.Changes, output.fields("output."+name)...)
		}
		if verb != "delete" && !anyTrue(output.Unknown) {
			plan.Outputs[name] = jsontext.Value(canonical(output.After))
		}
	}
}

// onlyCreates reports whether the plan is that of a new stack.
func (p *savedPlan) onlyCreates() bool {
	for _, r := range p.Resources {
		verb := r.Change.verb()
		if verb != "create" && verb != "read" && verb != opens {
			return false
		}
	}
	for _, output := range p.Outputs {
		verb := output.verb()
		if verb != "create" && verb != "no-op" {
			return false
		}
	}
	return true
}

// changes is a line for the resource, and one for each value that changes.
func (r *resourceChange) changes() []modules.Change {
	verb := r.Change.verb()
	var steps []string
	if r.Previous != "" && r.Previous != r.Address {
		steps = append(steps, "move from "+r.Previous)
	}
	if r.Change.Importing != nil {
		steps = append(steps, "import")
	}
	if verb != "no-op" {
		steps = append(steps, verb)
	}
	text := strings.Join(steps, ", ")
	if r.Reason != "" {
		_, why, _ := strings.Cut(r.Reason, "_")
		text += " (" + strings.ReplaceAll(why, "_", " ") + ")"
	}
	switch {
	case steps == nil:
		return nil
	case verb == "delete" || verb == "forget":
		return []modules.Change{modules.Removed(r.name(), text)}
	case verb == "read" || verb == "no-op":
		return []modules.Change{modules.Added(r.name(), text)}
	case verb == "create":
		return append([]modules.Change{modules.Added(r.name(), text)}, r.Change.fields(r.name())...)
	}
	return append([]modules.Change{modules.Changed(r.name(), "present", text)}, r.Change.fields(r.name())...)
}

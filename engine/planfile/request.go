package planfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/graph"
)

// Request is what a command line asks to be planned.
type Request struct {
	Paths    []string `json:"paths"`
	Name     string   `json:"name,omitempty"`
	VarFiles []string `json:"var_files,omitempty"`
	// VaultPasswordFiles each hold or print a password of Ansible's vaults.
	VaultPasswordFiles []string `json:"vault_password_files,omitempty"`
	// Vars are NAME=VALUE. In a saved plan, Withheld names those whose value might be a secret, and must be given again.
	Vars      []string        `json:"vars,omitempty"`
	Withheld  []string        `json:"withheld,omitempty"`
	Selection graph.Selection `json:"selection"`
	// Prune removes what the state created and no longer declares.
	Prune bool `json:"prune,omitzero"`
	// PruneAnyVars lets it also remove what was declared with other variables.
	PruneAnyVars bool `json:"prune_any_vars,omitzero"`
}

// Adopt takes over from a saved request what this one does not say itself.
func (r *Request) Adopt(saved Request) error {
	for _, name := range saved.Withheld {
		givenAgain := slices.ContainsFunc(r.Vars, func(flag string) bool { return strings.HasPrefix(flag, name+"=") })
		if !givenAgain {
			return fmt.Errorf("the plan was made with --var %s, whose value it does not keep since that may be secret; give it again", name)
		}
	}
	r.Vars = slices.Concat(saved.Vars, r.Vars)
	r.Name = cmp.Or(r.Name, saved.Name)
	r.Prune = r.Prune || saved.Prune
	r.PruneAnyVars = r.PruneAnyVars || saved.PruneAnyVars
	if len(r.Paths) == 0 {
		r.Paths = saved.Paths
	}
	if len(r.VarFiles) == 0 {
		r.VarFiles = saved.VarFiles
	}
	if len(r.VaultPasswordFiles) == 0 {
		r.VaultPasswordFiles = saved.VaultPasswordFiles
	}
	if !r.Selection.Narrows() {
		r.Selection = saved.Selection
	}
	return nil
}

// portable gives the request with its paths as another checkout would have them.
func (r Request) portable() Request {
	r.Paths = relativeToHere(r.Paths)
	r.VarFiles = relativeToHere(r.VarFiles)
	r.VaultPasswordFiles = relativeToHere(r.VaultPasswordFiles)
	return r
}

// relativeToHere spells the paths below the working directory from there, for another checkout.
func relativeToHere(paths []string) []string {
	here, _ := os.Getwd() // without one, paths stay as they are
	var spelled []string
	for _, path := range paths {
		relative, err := filepath.Rel(here, path)
		if err == nil && filepath.IsLocal(relative) {
			path = relative
		}
		spelled = append(spelled, path)
	}
	return spelled
}

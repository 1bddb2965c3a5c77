// Package terraform holds the kinds that keep providers cached and stacks applied, with OpenTofu or Terraform.
package terraform

import (
	_ "embed"

	"github.com/trueup-dev/trueup/modules"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Family lists the kinds.
func Family() modules.Family {
	return modules.Family{
		Name: "terraform",
		Kinds: []modules.Kind{
			modules.Define(modules.Definition[providerSpec, providerStep]{
				Info:  modules.Info{Name: "terraform.provider", Schema: schemas.Of("provider")},
				Check: checkProvider,
				Plan:  planProviders,
				Apply: applyProviders,
			}),
			modules.Define(modules.Definition[stackSpec, stackStep]{
				Info:  modules.Info{Name: "terraform.stack", Schema: schemas.Of("stack"), Batches: true},
				Check: checkStack,
				Plan:  planStacks,
				Apply: applyStacks,
			}),
		},
	}
}

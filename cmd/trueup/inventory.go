package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/schema/source"
)

// inventoryFlags say which hosts to list.
type inventoryFlags struct {
	state stateFlags
	push  pushFlags
	host  string
}

func inventoryCommand() *cobra.Command {
	var f inventoryFlags
	cmd := &cobra.Command{
		Use:   "inventory [PATH] -i INVENTORY",
		Short: "Print an inventory's hosts, groups and variables, as JSON",
		Long: `Print an inventory as "ansible-inventory --list" does, but with the Jinja in its values worked out.
No host is reached, and no secret is shown. PATH is the state, beside which group_vars and host_vars are found too.`,
		Example: `  trueup inventory -i hosts.yaml
  trueup inventory -i hosts.yaml --host web1`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.list,
	}
	f.state.registerVars(cmd)
	f.push.registerInventory(cmd, "the `inventory`: a file in YAML or INI, a program, a folder of those, lxd://[CONNECTION:] or incus://…")
	cmd.Flags().StringVar(&f.host, "host", "", "print only the variables of this `host`")
	cmd.MarkFlagsMutuallyExclusive("host", "limit")
	return cmd
}

func (f *inventoryFlags) list(cmd *cobra.Command, paths []string) error {
	targets := f.push.Targets
	if targets.Inventories == nil {
		return errors.New("name an inventory with -i")
	}
	if cmd.Flags().Changed("host") {
		targets.Limit = &f.host
	}
	targets.WithStopped = true
	targets.Notify = warn
	f.state.job.Paths = paths
	roster, err := fleet.Push{Job: f.state.job, Targets: targets, Declared: declaredIfAny}.Roster(cmd.Context())
	if err != nil {
		return invalid(source.ProblemsOf(err))
	}
	listing, err := roster.List()
	if err != nil {
		return invalid(source.ProblemsOf(err))
	}
	for _, problem := range listing.Open.Sorted() {
		warn(problem.Error() + "; the value is shown as it is written")
	}
	err = f.print(cmd, listing)
	if err == nil && listing.Failed.Len() > 0 {
		return invalid(listing.Failed.Sorted())
	}
	return err
}

func (f *inventoryFlags) print(cmd *cobra.Command, listing *fleet.Listing) error {
	if f.host == "" {
		return printJSON(cmd, listing)
	}
	variables, isHost := listing.Meta.HostVars[f.host]
	if !isHost {
		return fmt.Errorf("--host: there is no host %q; --limit takes groups and patterns", f.host)
	}
	return printJSON(cmd, variables)
}

func printJSON[T any](cmd *cobra.Command, v T) error {
	encoder := jsontext.NewEncoder(cmd.OutOrStdout(), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return failed(json.MarshalEncode(encoder, v, json.Deterministic(true)))
}

package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/schema/source"
)

//go:embed starter.yaml
var starter []byte

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [PATH]",
		Short: "Write a starter state file",
		Example: `  trueup init
  trueup init site.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := defaultFile
			next := "trueup plan"
			if len(args) > 0 {
				path = stateFileAt(args[0])
				next += " " + path
			}
			if err := writeStarter(path); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. See what it would do with `%s`.\n", path, next)
			return failed(err)
		},
	}
}

// stateFileAt takes a path that is no YAML file's for a folder.
func stateFileAt(path string) string {
	if source.HasYAMLExtension(path) {
		return path
	}
	return filepath.Join(path, defaultFile)
}

func writeStarter(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return failed(err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is there already, and is left as it is", path)
	}
	if err != nil {
		return failed(err)
	}
	_, err = file.Write(starter)
	return failed(errors.Join(err, file.Close()))
}

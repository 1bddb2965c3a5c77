package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed starter.yaml
var starter []byte

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [PATH]",
		Short: "Write a starter state file",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, next := defaultFile, "trueup plan"
			if len(args) > 0 {
				if path = args[0]; filepath.Ext(path) != ".yaml" && filepath.Ext(path) != ".yml" {
					path = filepath.Join(path, defaultFile)
				}
				next += " " + path
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return failed(err)
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s is there already, and is left as it is", path)
			} else if err != nil {
				return failed(err)
			}
			_, err = file.Write(starter)
			if err = errors.Join(err, file.Close()); err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. See what it would do with `%s`.\n", path, next)
			}
			return failed(err)
		},
	}
}

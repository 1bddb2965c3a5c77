package plugin

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// pluginError is a sentence about a plugin. Its cause goes on from the plugin's name, as "describes no kinds" does.
type pluginError struct {
	plugin string
	cause  error
}

func pluginErrorf(plugin, format string, args ...any) error {
	return &pluginError{plugin: plugin, cause: fmt.Errorf(format, args...)}
}

func (e *pluginError) Error() string { return "the plugin " + e.plugin + " " + e.cause.Error() }

func (e *pluginError) Unwrap() error { return e.cause }

// withoutName drops the plugin's name from the start of an error, for a caller that names the plugin itself.
func withoutName(err error) error {
	if named, ok := err.(*pluginError); ok { //nolint:errorlint // a wrapped one is not at the start of the message
		return named.cause
	}
	return err
}

// declarationError is a fault of the state or the lock file, and not of the plugin or the way to it.
type declarationError struct{ error }

func declarationErrorf(format string, args ...any) error {
	return declarationError{fmt.Errorf(format, args...)}
}

// refusal is an error that a plugin has given as its answer.
type refusal struct{ plugin, message string }

func (r *refusal) Error() string { return "the plugin " + r.plugin + ": " + r.message }

// Explain adds what a plugin printed to its error, for where no report does.
func Explain(err error) error {
	failure := modules.AsFailure(err)
	return errors.New(strings.TrimSpace(failure.Message + "\n" + failure.Output))
}

package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/plugin/sdk"
	"github.com/trueup-dev/trueup/schema/shape"
)

// What a plugin answers without a look at the system depends only on its own
// bytes and the question, so it is kept beside those bytes in the store.

// remember keeps an answer if it can.
func remember[T any](path string, value T) {
	_ = cache.Put(path, value) // it is asked for again
}

func (l *loaded) describe(ctx context.Context) (err error) {
	path := l.entry.Path(fmt.Sprint("description-", sdk.Protocol))
	if known := cache.Get[*sdk.Description](path); known != nil {
		l.description = *known
		return nil
	}
	if l.host.NoExec {
		return fmt.Errorf("the plugin %s was not run", l.process.name)
	}
	if l.description, err = call[sdk.Description](ctx, l.process, sdk.Request{Method: "describe"}, quickLimit); err != nil {
		return err
	}
	if len(l.description.Kinds) == 0 && len(l.description.Definitions) == 0 {
		return fmt.Errorf("the plugin %s describes no kinds", l.process.name)
	}
	for name, kind := range l.description.Kinds {
		if !regexp.MustCompile(`^[a-z][a-z0-9_.-]*$`).MatchString(name) || kind.Schema.Kind() != '{' {
			return fmt.Errorf("the plugin %s describes the kind %q, which lacks a plain name or a schema", l.process.name, name)
		}
	}
	remember(path, l.description)
	return nil
}

// checkSchema validates a schema, the first time that it is seen.
func (l *loaded) checkSchema(name string, raw jsontext.Value) error {
	path := l.entry.Path(fmt.Sprintf("valid-%x", sha256.Sum256(raw)))
	if cache.Get[bool](path) {
		return nil
	}
	if err := shape.Check(name, raw); err != nil {
		return fmt.Errorf("the schema of %s is invalid: %w", name, err)
	}
	remember(path, true)
	return nil
}

// cachedCheck lets `validate` of specs that have been seen before start no process. Nothing that a secret went into is kept.
func (l *loaded) cachedCheck(kind string, resources []modules.Resource) ([]modules.Checked, error) {
	request := sdk.Request{Method: "check", Kind: kind, Resources: resources}
	path := l.entry.Path(fmt.Sprintf("check-%x", sha256.Sum256(modules.JSON(request))))
	if checked := cache.Get[[]modules.Checked](path); len(checked) == len(resources) {
		return checked, nil
	}
	checked, err := ask[modules.Checked](context.Background(), l, request, quickLimit)
	if err == nil && !slices.ContainsFunc(resources, func(r modules.Resource) bool { return r.Secret && r.Unknown == nil }) {
		l.forgetChecks()
		remember(path, checked)
	}
	return checked, err
}

// forgetChecks empties the entry of remembered checks once there are many, since each edit of a state adds one.
func (l *loaded) forgetChecks() {
	const many = 256
	entries, _ := os.ReadDir(l.entry.Dir) // then there is nothing to forget
	for i := 0; len(entries) > many && i < len(entries); i++ {
		if name := entries[i].Name(); strings.HasPrefix(name, "check-") {
			_ = os.Remove(l.entry.Path(name))
		}
	}
}

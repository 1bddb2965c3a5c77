package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"io"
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

// isScript reports whether a program is one, and so may load other files, which its checksum does not cover.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false // starting it gives the fault
	}
	defer file.Close()
	start := make([]byte, 2)
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == "#!"
}

// remember keeps an answer if it can.
func remember[T any](path string, value T) {
	_ = cache.Put(path, value) // An answer that is lost is asked for again.
}

// describe sets the plugin's description, and starts the plugin only if that is not in the store.
func (l *loaded) describe(ctx context.Context) error {
	path := l.entry.Path(fmt.Sprint("description-", sdk.Protocol))
	known := cache.Get[*sdk.Description](path)
	if known != nil && !l.asksAnew {
		l.description = *known
		return nil
	}
	if l.host.NoExec {
		return pluginErrorf(l.process.name, "was not run")
	}
	description, err := call[sdk.Description](ctx, l.process, sdk.Request{Method: "describe"}, quickLimit)
	if err != nil {
		return err
	}
	if len(description.Kinds) == 0 && len(description.Definitions) == 0 {
		return pluginErrorf(l.process.name, "describes no kinds")
	}
	plainName := regexp.MustCompile(`^[a-z][a-z0-9_.-]*$`)
	for name, kind := range description.Kinds {
		if !plainName.MatchString(name) || kind.Schema.Kind() != '{' {
			return pluginErrorf(l.process.name, "describes the kind %q, which lacks a plain name or a schema", name)
		}
	}
	l.description = description
	remember(path, description)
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
	known := cache.Get[[]modules.Checked](path)
	if len(known) == len(resources) && !l.asksAnew {
		return known, nil
	}
	checked, err := ask[modules.Checked](context.Background(), l, request, quickLimit)
	if err != nil {
		return nil, err
	}
	holdsSecret := func(r modules.Resource) bool { return r.Secret && r.Unknown == nil }
	if !slices.ContainsFunc(resources, holdsSecret) {
		l.forgetChecks()
		remember(path, checked)
	}
	return checked, nil
}

// forgetChecks empties the entry of remembered checks once there are many, since each edit of a state adds one.
func (l *loaded) forgetChecks() {
	const many = 256
	entries, _ := os.ReadDir(l.entry.Dir) // If it cannot be read, there is nothing to forget.
	if len(entries) <= many {
		return
	}
	for _, file := range entries {
		if strings.HasPrefix(file.Name(), "check-") {
			_ = os.Remove(l.entry.Path(file.Name()))
		}
	}
}

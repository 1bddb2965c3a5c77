package journal

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// Watchers lists the objects that owe a reaction.
func (j *Journal) Watchers() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.triggers)), func(key string) bool { return len(j.triggers[key]) == 0 })
}

// Owe records a trigger, and reports whether it is new.
func (j *Journal) Owe(key string, t Trigger) bool {
	if j.triggers[key][t] {
		return false
	}
	j.change(record{Fact: owed, Key: key, Trigger: t})
	return true
}

// Settle takes triggers back.
func (j *Journal) Settle(key string, triggers ...Trigger) {
	for _, t := range triggers {
		j.change(record{Fact: owed, Key: key, Drop: true, Trigger: t})
	}
}

// anywhere takes the server out of a key. One server can be reached under many names, so a secret's mark holds on every server.
func anywhere(key string) string {
	key = lossless.Readable(key)
	server := strings.Index(key, " on ")
	path := strings.Index(key, ":/")
	inPath := path >= 0 && path < server
	switch {
	case server < 0 || inPath:
		return key
	case path >= 0:
		return key[:server] + key[path:]
	case strings.HasSuffix(key, ":"): // the top of a tree
		return key[:server] + ":"
	}
	return key[:server]
}

// MarkSecret records that an object holds a secret.
func (j *Journal) MarkSecret(key string) {
	key = anywhere(key)
	if !j.secrets[key] {
		j.change(record{Fact: secret, Key: key})
	}
}

// CopySecrets gives the marks of an object, and of all that is below it, to its new name too.
func (j *Journal) CopySecrets(old, renamed string) {
	old = anywhere(old)
	for _, key := range slices.Sorted(maps.Keys(j.secrets)) {
		if key == old || strings.HasPrefix(key, old+"/") {
			j.MarkSecret(renamed + key[len(old):])
		}
	}
}

// HeldSecret reports whether an object, or a folder above it, has held a secret.
func (j *Journal) HeldSecret(key string) bool {
	if len(j.secrets) == 0 {
		return false
	}
	key = anywhere(key)
	for !j.secrets[key] {
		if !modules.InTree(key) {
			return false
		}
		key = key[:strings.LastIndexByte(key, '/')]
	}
	return true
}

// HeldSecretBelow reports whether anything below a place in a tree has held a secret.
func (j *Journal) HeldSecretBelow(key string) bool {
	for held := range j.secrets {
		if strings.HasPrefix(held, key+"/") {
			return true
		}
	}
	return false
}

// HasSecrets reports whether any object has held a secret.
func (j *Journal) HasSecrets() bool { return len(j.secrets) > 0 }

// ProtectsAny reports whether any object is protected.
func (j *Journal) ProtectsAny() bool { return len(j.protected) > 0 }

// Protector is the state that protects an object, if any does.
func (j *Journal) Protector(key string) (state string, ok bool) {
	state, ok = j.protected[key]
	return state, ok
}

// Protect records that a state protects an object, or with false that it no longer does.
func (j *Journal) Protect(key, state string, on bool) {
	by, was := j.protected[key]
	changesHands := on && by != state
	if was != on || changesHands {
		j.change(record{Fact: protected, Key: key, Drop: !on, Trigger: Trigger{State: state}})
	}
}

// Outputs are those of a command's last run.
func (j *Journal) Outputs(key string) map[string]jsontext.Value { return j.outputs[key] }

// Remember replaces a command's outputs. With none it forgets them.
func (j *Journal) Remember(key string, values map[string]jsontext.Value) {
	if !maps.EqualFunc(j.outputs[key], values, func(a, b jsontext.Value) bool { return bytes.Equal(a, b) }) {
		j.change(record{Fact: outputs, Key: key, Drop: len(values) == 0, Outputs: values})
	}
}

// trialKey is where the runs on trial of a state are kept, as the outputs of a command would be.
func trialKey(state string) string { return "trial:" + state }

// OnTrial lists, oldest first, the runs of a state that are to be undone on failure, and have neither been undone nor followed by a success.
func (j *Journal) OnTrial(state string) []int {
	var numbers []int
	_ = json.Unmarshal(j.outputs[trialKey(state)]["runs"], &numbers) // There may be none.
	return numbers
}

// SetOnTrial replaces that list.
func (j *Journal) SetOnTrial(state string, numbers []int) {
	if len(numbers) == 0 {
		j.Remember(trialKey(state), nil)
		return
	}
	j.Remember(trialKey(state), map[string]jsontext.Value{"runs": modules.JSON(numbers)})
}

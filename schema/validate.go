package schema

import (
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// validate applies the rest of the JSON Schema. It passes over what is unknown or was already reported.
func (c *coercion) validate(v any) {
	validator, err := c.schema.validator()
	if err == nil {
		err = validator.Validate(v)
	}
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		c.reportCauses(failure)
	} else if err != nil {
		c.fault("%v", err)
	}
}

func (c *coercion) reportCauses(failure *jsonschema.ValidationError) {
	keyword := failure.KeywordLocation[strings.LastIndexByte(failure.KeywordLocation, '/')+1:]
	if len(failure.Causes) > 0 && keyword != "anyOf" && keyword != "oneOf" {
		for _, cause := range failure.Causes {
			c.reportCauses(cause)
		}
		return
	}
	c.path = strings.Split(failure.InstanceLocation, "/")[1:]
	for i, step := range c.path {
		c.path[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
	}
	prefix := strings.Join(append(slices.Clip(c.path), ""), ".")
	if !slices.ContainsFunc(c.unknown, func(p string) bool { return strings.HasPrefix(p, prefix) }) &&
		!slices.ContainsFunc(c.rejected, func(p []string) bool { return slices.Equal(p, c.path) }) {
		c.fault("%s", strings.NewReplacer("does not match pattern", "it is not of the form", "length must be >= 1, but got 0", "it is empty",
			"minimum 1 items required, but found 0 items", "the list is empty").Replace(failure.Message))
	}
	c.path = nil
}

package python

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// What YAML 1.1 takes for a number.
var (
	yamlInteger = pattern(`^[-+]?(0b[01_]+|0[0-7_]+|0|[1-9][\d_]*|0x[\da-fA-F_]+|[1-9][\d_]*(:[0-5]?\d)+)$`)
	yamlFloat   = pattern(`^([-+]?\d[\d_]*\.[\d_]*([eE][-+]\d+)?|\.\d[\d_]*([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*)$`)
)

// Plain reads a scalar that is written without quotes as Python's YAML does, which is YAML 1.1.
// A date stays text, and so does a whole number of more than 64 bits.
func Plain(written string) any {
	switch written {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	if !strings.ContainsAny(written[:1], "-+.0123456789") {
		return written
	}
	isInteger := yamlInteger().MatchString(written)
	if !isInteger && !yamlFloat().MatchString(written) {
		return written
	}
	digits := strings.ReplaceAll(written, "_", "")
	if isInteger && !strings.Contains(digits, ":") {
		whole, err := strconv.ParseInt(digits, 0, 64)
		if err != nil {
			return written
		}
		return int(whole)
	}
	number := sexagesimal(digits)
	if isInteger {
		return int(number)
	}
	return number
}

// sexagesimal reads a number that may have parts such as minutes and seconds.
func sexagesimal(written string) float64 {
	unsigned, isNegative := strings.CutPrefix(written, "-")
	sum := 0.0
	for part := range strings.SplitSeq(unsigned, ":") {
		n, _ := strconv.ParseFloat(part, 64) // The pattern has matched it.
		sum = sum*60 + n
	}
	if isNegative {
		return -sum
	}
	return sum
}

// FromYAML gives the documents of a text.
func FromYAML(text string) []any {
	f := Must(source.Parse("the YAML", "", []byte(text)))
	var documents []any
	for _, doc := range f.Docs {
		documents = append(documents, fromNode(f, doc))
	}
	return documents
}

func fromNode(f *source.File, n *yaml.Node) any {
	switch {
	case n.Kind == yaml.SequenceNode:
		list := NewList()
		for _, item := range source.Items(n) {
			list.Items = append(list.Items, fromNode(f, item))
		}
		return list
	case n.Kind == yaml.MappingNode:
		pairs, errs := f.Pairs(n, "the YAML")
		Check(errors.Join(errs...))
		d := &Dict{}
		for _, p := range pairs {
			d.Set(fromNode(f, p.Key), fromNode(f, p.Value))
		}
		return d
	case n.Style == 0:
		return Plain(n.Value)
	}
	return n.Value
}

package settings_test

import (
	"encoding/json/v2"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/settings"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"gopkg.in/yaml.v3"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var seeds = flag.Int("seeds", 400, "how many files of each format the property test edits")

// tree is values as the other readers give them.
type tree = map[string]any

// generator writes a file in every style that its format has. Each key has a name of its own, so lines can be traced.
type generator struct {
	*rand.Rand
	format settings.Format
	keys   int
	// touched are the keys that the edit names, or that lie below one that it replaces.
	touched []string
}

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g *generator) key() string {
	g.keys++
	return fmt.Sprintf("k%03d", g.keys)
}

func (g *generator) isFlat() bool {
	return g.format == settings.INI || g.format == settings.Spaced || g.format == settings.Env
}

func (g *generator) scalar() any {
	awkward := []string{"plain", "two words", "a=b", "$HOME `id`", `back\slash "q" it's`, "é, {x}: [y]", "no", "1.0", "a#b", "-"}
	if g.format != settings.INI && g.format != settings.Spaced {
		awkward = append(awkward, "", " padded ", "a #b", "one\ntwo\n", "one\n\n", "null")
	}
	if g.isFlat() || g.IntN(2) == 0 {
		return g.pick(awkward...)
	}
	return []any{true, false, 7, -1.5}[g.IntN(4)]
}

// depth is how deeply the format nests.
func (g *generator) depth() int {
	return map[settings.Format]int{settings.INI: 1, settings.JSON: 3, settings.YAML: 3, settings.TOML: 3}[g.format]
}

func (g *generator) value(depth int) any {
	switch {
	case depth > 0 && g.IntN(3) == 0:
		return g.tree(depth - 1)
	case !g.isFlat() && g.IntN(4) == 0:
		return []any{g.value(min(depth, 1)), g.scalar()}[:1+g.IntN(2)]
	}
	return g.scalar()
}

func (g *generator) tree(depth int) tree {
	t := tree{}
	for range 1 + g.IntN(4) {
		t[g.key()] = g.value(depth)
	}
	return t
}

// change picks wanted values for a tree, and makes the same changes in it.
func (g *generator) change(t tree, depth int) tree {
	wanted := tree{}
	for _, key := range slices.Sorted(maps.Keys(t)) {
		inner, isTree := t[key].(tree)
		choice := g.IntN(6)
		if choice < 3 {
			g.touched = append(g.touched, key)
		}
		switch {
		case choice >= 3:
		case isTree && (choice > 0 || g.isFlat()):
			wanted[key] = g.change(inner, depth-1)
		default:
			g.touched = append(g.touched, keysIn(t[key])...)
			wanted[key] = nil
			delete(t, key)
			if g.IntN(3) > 0 {
				t[key] = g.value(0)
				wanted[key] = t[key]
			}
		}
	}
	for range g.IntN(3) {
		key := g.key()
		t[key] = g.value(depth)
		wanted[key] = t[key]
	}
	return wanted
}

func keysIn(v any) []string {
	return slices.DeleteFunc(strings.Split(string(modules.JSON(v)), `"`), func(word string) bool { return !strings.HasPrefix(word, "k") })
}

func (g *generator) comment(marker string) string { return g.pick("", "", "  "+marker+" note") }

// gap is what may stand between two keys.
func (g *generator) gap(indent, marker string) string {
	return g.pick("", "", "\n", indent+marker+" about "+g.key()+"\n")
}

// inline writes a value on one line, with a sign between each key and its value.
func inline(v any, sign string) string {
	var parts []string
	switch v := v.(type) {
	case tree:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, `"`+key+`"`+sign+inline(v[key], sign))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, inline(item, sign))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return string(modules.JSON(v))
}

func (g *generator) json(t tree, indent string) string {
	out := "{\n"
	for i, key := range slices.Sorted(maps.Keys(t)) {
		value := inline(t[key], ": ")
		if inner, isTree := t[key].(tree); isTree && g.IntN(3) > 0 {
			value = g.json(inner, indent+"  ")
		}
		comma := ","
		if i == len(t)-1 {
			comma = g.pick("", "", ",")
		}
		out += g.gap(indent, "//") + indent + `  "` + key + `": ` + value + comma + g.comment("//") + "\n"
	}
	return out + indent + "}"
}

func (g *generator) yaml(t tree, indent string) string {
	out := ""
	for _, key := range slices.Sorted(maps.Keys(t)) {
		out += g.gap("", "#") + indent + key + ":"
		inner, isTree := t[key].(tree)
		items, isList := t[key].([]any)
		switch {
		case t[key] == "one\ntwo\n":
			out += " |\n" + indent + "  one\n" + indent + "  two\n"
		case t[key] == "two words":
			out += " two" + g.pick(" ", "\n  "+indent) + "words\n"
		case isTree && g.IntN(3) > 0:
			out += g.comment("#") + "\n" + g.yaml(inner, indent+g.pick("  ", "    "))
		case isList && g.IntN(3) > 0:
			out += "\n"
			dash := indent + g.pick("- ", "  - ")
			for _, item := range items {
				out += dash + inline(item, ": ") + "\n"
			}
		default:
			out += " " + inline(t[key], ": ") + g.comment("#") + "\n"
		}
	}
	return out
}

func (g *generator) toml(t tree, section, dotted string) (keys, sections string) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		inner, isTree := t[key].(tree)
		style := g.IntN(4)
		switch {
		case isTree && style == 0:
			own, _ := g.toml(inner, section, dotted+key+".")
			keys += own
		case isTree && style > 1 && dotted == "":
			own, below := g.toml(inner, section+key+".", "")
			if own != "" {
				sections += g.gap("", "#") + "[" + section + key + "]" + g.comment("#") + "\n"
			}
			sections += own + below
		default:
			keys += g.gap("", "#") + dotted + key + g.pick("=", " = ") + inline(t[key], " = ") + g.comment("#") + "\n"
		}
	}
	return keys, sections
}

func (g *generator) lines(t tree) string {
	keys, sections := "", ""
	for _, key := range slices.Sorted(maps.Keys(t)) {
		switch value := t[key].(type) {
		case tree:
			sections += g.gap("", ";") + "[" + key + "]\n" + g.lines(value)
		case string:
			sign := g.pick("=", " = ")
			if g.format == settings.Spaced {
				sign = g.pick(" ", "\t\t")
			}
			if g.format == settings.Env {
				key, sign, value = g.pick("", "export ")+key, "=", "'"+strings.ReplaceAll(value, "'", `'\''`)+"'"
			}
			keys += g.gap("", "#") + key + sign + value + g.comment("#") + "\n"
		}
	}
	return keys + sections
}

func (g *generator) write(t tree) string {
	switch g.format {
	case settings.JSON:
		return g.json(t, "") + "\n"
	case settings.YAML:
		return g.pick("", "---\n") + g.yaml(t, "")
	case settings.TOML:
		keys, sections := g.toml(t, "", "")
		return keys + sections
	}
	return g.lines(t)
}

// read gives a file's values without the package's own parsers.
func read(format settings.Format, text string) (tree, error) {
	t := tree{}
	switch format {
	case settings.JSON:
		standard, err := hujson.Standardize([]byte(text + "\n"))
		if err != nil {
			return nil, err
		}
		return t, json.Unmarshal(standard, &t)
	case settings.YAML:
		return t, yaml.Unmarshal([]byte(text), &t)
	case settings.TOML:
		return t, toml.Unmarshal([]byte(text), &t)
	case settings.Env:
		return readShell(text)
	}
	section := t
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(strings.TrimSpace(line), "  # note")
		if strings.HasPrefix(line, "[") {
			section = tree{}
			t[line[1:5]] = section
		} else if strings.HasPrefix(line, "k") {
			section[line[:4]] = strings.TrimLeft(line[4:], " \t=")
		}
	}
	return t, nil
}

func readShell(text string) (tree, error) {
	script, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	t := tree{}
	for node := range syntax.Preorder(script) {
		if assignment, ok := node.(*syntax.Assign); ok {
			t[assignment.Name.Value] = testbed.Sure(expand.Literal(nil, assignment.Value))
		}
	}
	return t, nil
}

// pruned drops the empty mappings, since a table of TOML may vanish with its last key.
func pruned(t tree) tree {
	maps.DeleteFunc(t, func(_ string, v any) bool {
		inner, isTree := v.(tree)
		return isTree && len(pruned(inner)) == 0
	})
	return t
}

// lostLine gives the first line with only untouched keys that is not in an edited text, in its order.
func (g *generator) lostLine(before, after string) string {
	bare := strings.NewReplacer(",\n", "\n", ",\r", "\r", ",  //", "  //").Replace
	rest := bare(after + "\n")
	for line := range strings.Lines(bare(before)) {
		isTouched := slices.ContainsFunc(g.touched, func(key string) bool { return strings.Contains(line, key) })
		isComment := strings.Contains(line, "about")
		if isTouched || !strings.Contains(line, "k0") {
			continue
		}
		_, following, found := strings.Cut(rest, strings.TrimRight(line, "\r\n"))
		// A comment inside a value that is replaced goes with it.
		mayGo := isComment && (g.format == settings.JSON || g.format == settings.YAML)
		if !found && !mayGo {
			return line
		}
		if found {
			rest = following
		}
	}
	return ""
}

func TestAnEditGivesTheValuesAndKeepsTheRest(t *testing.T) {
	for _, format := range []settings.Format{settings.INI, settings.Spaced, settings.Env, settings.JSON, settings.YAML, settings.TOML} {
		for seed := range *seeds {
			g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), format: format}
			values := g.tree(g.depth())
			before := g.write(values)
			if g.IntN(4) == 0 {
				before = strings.ReplaceAll(before, "\n", "\r\n")
			}
			if g.IntN(4) == 0 && !strings.Contains(before, "|") {
				before = strings.TrimRight(before, "\r\n")
			}
			wanted := modules.JSON(g.change(values, g.depth()))
			file := settings.File{Format: format}
			after, err := file.Edit(before, testbed.Sure(settings.Declared(wanted)))
			fail := func(why string) {
				t.Fatalf("%s, seed %d: %s\n%s\nin\n%s\ngives\n%s", format, seed, why, wanted, before, after)
			}
			if err != nil {
				fail(err.Error())
			}
			got, err := read(format, after)
			if err != nil || string(modules.JSON(pruned(got))) != string(modules.JSON(pruned(values))) {
				fail(fmt.Sprintf("another reader finds %s, %v; want %s", modules.JSON(got), err, modules.JSON(values)))
			}
			if line := g.lostLine(before, after); line != "" {
				fail("this line is lost: " + line)
			}
			if again, _ := file.Edit(after, testbed.Sure(settings.Declared(wanted))); again != after {
				fail("a second edit changes it")
			}
		}
	}
}

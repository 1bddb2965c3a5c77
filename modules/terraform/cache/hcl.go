package cache

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/token"
)

// block is an item of a file in the first HCL syntax, or its JSON form: an attribute, or a block with its labels.
type block struct {
	keys []string
	// literal spells the value of an attribute. texts holds the strings in it.
	literal string
	texts   []string
	body    []block
}

// parseBlocks reads a CLI configuration with the parser that both binaries use for it. It reads lock files too.
func parseBlocks(source []byte) (blocks []block, err error) {
	defer func() {
		// The library panics at some malformed literals.
		cause := recover()
		if cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	file, err := hcl.ParseBytes(source)
	if err != nil {
		return nil, err
	}
	return blocksOf(file.Node.(*ast.ObjectList)), nil
}

func blocksOf(list *ast.ObjectList) []block {
	blocks := make([]block, len(list.Items))
	for i, item := range list.Items {
		b := &blocks[i]
		for _, key := range item.Keys {
			b.keys = append(b.keys, fmt.Sprint(key.Token.Value()))
		}
		if object, ok := item.Val.(*ast.ObjectType); ok {
			b.body = blocksOf(object.List)
		} else {
			b.literal = b.spell(item.Val)
		}
	}
	return blocks
}

// spell gives the text of a value, and adds the strings in it to the block's texts.
func (b *block) spell(node ast.Node) string {
	switch node := node.(type) {
	case *ast.ListType:
		var items []string
		for _, item := range node.List {
			items = append(items, b.spell(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case *ast.ObjectType:
		return "{\n" + render(blocksOf(node.List), "  ") + "}"
	}
	literal := node.(*ast.LiteralType).Token
	if literal.Type != token.STRING && literal.Type != token.HEREDOC {
		return literal.Text
	}
	b.texts = append(b.texts, literal.Value().(string))
	return quote(b.texts[len(b.texts)-1])
}

// quote spells any text as a string. Inside "${", the syntax would read neither quotes nor escapes.
func quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), "${", `\u0024{`) }

func attribute(name, text string) block {
	return block{keys: []string{name}, literal: quote(text), texts: []string{text}}
}

func render(blocks []block, indent string) string {
	var out strings.Builder
	for _, b := range blocks {
		words := make([]string, len(b.keys))
		for i, key := range b.keys {
			words[i] = quote(key)
			isKeyword := i == 0 && key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_") == ""
			if isKeyword {
				words[i] = key
			}
		}
		out.WriteString(indent + strings.Join(words, " "))
		if b.literal != "" {
			out.WriteString(" = " + b.literal + "\n")
		} else {
			out.WriteString(" {\n" + render(b.body, indent+"  ") + indent + "}\n")
		}
	}
	return out.String()
}

// child is the item in a block's body that has a name, or an empty one.
func (b block) child(name string) block {
	for _, item := range b.body {
		if item.keys[0] == name {
			return item
		}
	}
	return block{}
}

func (b block) text() string { return strings.Join(b.texts, "") }

// nested undoes the JSON parser's flattening: the keys after the first n become a block in the body.
func (b block) nested(n int) block {
	if len(b.keys) <= n {
		return b
	}
	inner := b
	inner.keys = b.keys[n:]
	return block{keys: b.keys[:n:n], body: []block{inner}}
}

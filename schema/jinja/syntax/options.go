package syntax

import (
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

// Options say how a text is cut into tags.
type Options struct {
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	// TrimBlocks drops the line ending after a tag, and LStripBlocks the indent before one.
	TrimBlocks, LStripBlocks bool
	KeepTrailingNewline      bool
	Newline                  string
	// RawStrings leaves the backslashes of the strings in {{ }} as they are, as Ansible does in a variable.
	RawStrings bool
}

// Defaults are Ansible's options.
func Defaults() Options {
	return Options{
		BlockStart: "{%", BlockEnd: "%}",
		VariableStart: "{{", VariableEnd: "}}",
		CommentStart: "{#", CommentEnd: "#}",
		TrimBlocks: true,
		Newline:    "\n",
	}
}

const headerMark = "#jinja2:"

// readHeader sets options from a line such as `trim_blocks: False, lstrip_blocks: True`.
func (o *Options) readHeader(line string) {
	flags := map[string]*bool{
		"trim_blocks": &o.TrimBlocks, "lstrip_blocks": &o.LStripBlocks, "keep_trailing_newline": &o.KeepTrailingNewline,
	}
	texts := map[string]*string{
		"block_start_string": &o.BlockStart, "block_end_string": &o.BlockEnd,
		"variable_start_string": &o.VariableStart, "variable_end_string": &o.VariableEnd,
		"comment_start_string": &o.CommentStart, "comment_end_string": &o.CommentEnd,
		"newline_sequence": &o.Newline,
	}
	for entry := range strings.SplitSeq(line, ",") {
		name, written, _ := strings.Cut(entry, ":")
		name = strings.TrimSpace(name)
		v, isLiteral := python.Literal(written, false)
		switch {
		case !isLiteral || v == "":
			python.Raise("write each option of the header as NAME: VALUE, as in trim_blocks: False")
		case flags[name] != nil:
			*flags[name] = python.Truth(v)
		case texts[name] != nil:
			*texts[name] = python.Text(v)
		default:
			python.Raise("the option %s of the header is not supported", name)
		}
	}
}
